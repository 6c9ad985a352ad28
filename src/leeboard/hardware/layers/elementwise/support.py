"""Which elementwise layers can be built. C++ and Verilog build the same ones."""

from leeboard.hardware.design import Layer
from leeboard.ops.finn.elementwise import Elementwise
from leeboard.support.errors import LeeboardError


def require_supported(layer: Layer, op: Elementwise) -> None:
    cannot = f"cannot build {layer.name} ({op.node.op_type})"
    if op.function not in ("Add", "Sub", "Mul") or op.lhs_style == "const":
        raise LeeboardError(
            f"{cannot}: it is {op.function} with {op.lhs_style} on the left",
            "use Add or Mul, or Sub, with a stream on the left",
        )
    out = op.out_streams[0]
    repeating = all(c.size == 1 or c.size == c.shape[-1] == out.shape[-1] for c in layer.constants)
    if not repeating or any(stream.size != out.size for stream in op.in_streams):
        raise LeeboardError(
            f"{cannot}: it broadcasts {list(op.lhs_shape)} with {list(op.rhs_shape)}",
            "use streams of one shape, or a constant with one value or one for each channel",
        )
