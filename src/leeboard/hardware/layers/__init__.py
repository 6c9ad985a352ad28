"""One folder for each kind of layer: a `LayerSpec` in `__init__.py`, a C++ kernel in `NAME.hpp`,
and a Verilog module in `leeboard_NAME.v`.
"""

from functools import cache
from typing import Any

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.layers.unrolled import LOGIC_LEVELS, UNROLLED
from leeboard.ops.finn.base import HardwareOp
from leeboard.support.discovery import classes_in
from leeboard.support.errors import LeeboardError


@cache
def layer_specs() -> dict[type[HardwareOp], type[LayerSpec[Any]]]:
    """The specification of each op that we can build."""
    specs = classes_in(__name__, LayerSpec)
    return {spec.op_class: spec for spec in specs if "op_class" in vars(spec)}


def spec_type(op: HardwareOp) -> type[LayerSpec[Any]]:
    """The specification of an op's kind of layer."""
    if (found := layer_specs().get(type(op))) is None:
        raise LeeboardError(
            f"node {op.node.label}: Leeboard has no hardware for {op.node.op_type}",
            "build from the QONNX model, so that Leeboard chooses the layers",
        )
    return found


def unchecked_spec(layer: Layer) -> LayerSpec[Any]:
    """For a layer that differs only in legal folds and placements from one that `spec_of` took."""
    kind = spec_type(layer.op)
    is_asked = LOGIC_LEVELS in layer.op.node.attrs and kind in UNROLLED
    return spec if is_asked and (spec := UNROLLED[kind](layer)).applies else kind(layer)


def spec_of(layer: Layer) -> LayerSpec[Any]:
    """The layer's specification, if it can be built. C++, Verilog, schedule and cost start here."""
    spec = unchecked_spec(layer)
    spec.require_buildable()
    return spec
