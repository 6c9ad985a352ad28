"""The HLS kernel of elementwise sums, differences and products."""

import numpy as np

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, element, storage
from leeboard.hardware.hls.rom import Rom
from leeboard.hardware.layers.elementwise.support import require_supported
from leeboard.ops.finn.elementwise import Elementwise


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Elementwise)
    require_supported(layer, op)
    types = {
        "Function": op.function,
        "Left": element(op, op.lhs_type),
        "Right": element(op, op.rhs_type),
        "Output": element(op, op.out_type),
    }
    sizes = {"BEATS": op.out_streams[0].beats, "PE": op.pe, "FOLDS": 1}
    if not layer.constants:
        return Kernel(sizes, types)
    values = layer.constants[0]
    rows = np.resize(values, max(values.size, op.pe)).reshape(-1, op.pe)
    rom = Rom("constants", rows, op.rhs_type, storage(op))
    return Kernel(sizes | {"FOLDS": len(rows)}, types, (rom,))
