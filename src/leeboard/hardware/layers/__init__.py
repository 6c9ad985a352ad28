"""One folder for each kind of layer.

A folder's `__init__.py` names its op class as `OP`. Beside it are `hls.py` with a C++ kernel,
`rtl.py` with a Verilog module, `schedule.py` and `cost.py`. Each is loaded when first needed.
"""

import pkgutil
from functools import cache
from importlib import import_module
from types import ModuleType

from leeboard.ops.finn.base import HardwareOp
from leeboard.support.errors import LeeboardError


@cache
def layer_folders() -> dict[type[HardwareOp], str]:
    """The package of each op class that we can build."""
    names = [entry.name for entry in pkgutil.iter_modules(__path__, f"{__name__}.") if entry.ispkg]
    return {import_module(name).OP: name for name in names}


def layer_part(op: HardwareOp, part: str) -> ModuleType:
    """The `hls`, `rtl`, `schedule` or `cost` module of an op's layer."""
    folder = layer_folders().get(type(op))
    if folder is None:
        raise LeeboardError(
            f"node {op.node.label}: Leeboard has no hardware for {op.node.op_type}",
            "build from the QONNX model, so that Leeboard chooses the layers",
        )
    return import_module(f"{folder}.{part}")
