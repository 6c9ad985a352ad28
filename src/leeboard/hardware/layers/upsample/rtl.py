"""The parameters of `leeboard_upsample`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.upsample.schedule import buffer_words
from leeboard.hardware.rtl.parameters import Parameters, ram_style
from leeboard.ops.finn.image import Upsample


def parameters(layer: Layer, op: Upsample) -> Parameters:
    return {
        "WIDTH": op.in_streams[0].width,
        "FOLDS": op.channels // op.simd,
        "IN_H": op.in_height,
        "IN_W": op.in_width,
        "SCALE_H": op.out_height // op.in_height,
        "SCALE_W": op.out_width // op.in_width,
        "BUFFER_WORDS": buffer_words(op),
        "RAM_STYLE": ram_style(layer),
    }
