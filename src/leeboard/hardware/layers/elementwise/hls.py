"""The HLS kernel of elementwise sums and products."""

import numpy as np

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, element, storage, unsupported
from leeboard.hardware.hls.rom import Rom
from leeboard.ops.finn.elementwise import Elementwise


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Elementwise)
    if op.function not in ("Add", "Mul") or op.lhs_style == "const":
        problem = f"it is {op.function} with {op.lhs_style} on the left"
        raise unsupported(op, problem, "use Add or Mul, with a stream on the left")
    out = op.out_streams[0]
    repeating = all(c.size == 1 or c.size == c.shape[-1] == out.shape[-1] for c in layer.constants)
    if not repeating or any(stream.size != out.size for stream in op.in_streams):
        raise unsupported(
            op,
            f"it broadcasts {list(op.lhs_shape)} with {list(op.rhs_shape)}",
            "use streams of one shape, or a constant with one value or one for each channel",
        )
    types = {
        "Function": op.function,
        "Left": element(op, op.lhs_type),
        "Right": element(op, op.rhs_type),
        "Output": element(op, op.out_type),
    }
    sizes = {"BEATS": out.beats, "PE": op.pe, "FOLDS": 1}
    if not layer.constants:
        return Kernel(sizes, types)
    values = layer.constants[0]
    rows = np.resize(values, max(values.size, op.pe)).reshape(-1, op.pe)
    rom = Rom("constants", rows, op.rhs_type, storage(op))
    return Kernel(sizes | {"FOLDS": len(rows)}, types, (rom,))
