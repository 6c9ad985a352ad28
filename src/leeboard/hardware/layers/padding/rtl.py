"""The parameters of `leeboard_padding`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.parameters import Parameters, unsupported
from leeboard.ops.finn.image import Padding


def parameters(layer: Layer, op: Padding) -> Parameters:
    if op.in_type.is_bipolar and any(op.pads):
        raise unsupported(layer, "BIPOLAR has no zero to pad with", "make its input TERNARY")
    return {
        "WIDTH": op.in_streams[0].width,
        "FOLDS": op.channels // op.simd,
        "IN_H": op.image[0],
        "IN_W": op.image[1],
        **dict(zip(("TOP", "LEFT", "BOTTOM", "RIGHT"), op.pads)),
    }
