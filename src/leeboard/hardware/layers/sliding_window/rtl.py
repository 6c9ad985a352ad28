"""The parameters of `leeboard_sliding_window`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.sliding_window.schedule import buffer_words
from leeboard.hardware.rtl.parameters import Parameters, ram_style, unsupported
from leeboard.ops.finn.image import SlidingWindow


def parameters(layer: Layer, op: SlidingWindow) -> Parameters:
    if op.in_type != op.out_type:
        raise unsupported(
            layer, f"it reads {op.in_type}, but sends {op.out_type}", "give both the same type"
        )
    pairs = {
        "IN": op.image,
        "OUT": op.out_image,
        "KERNEL": op.kernel,
        "STRIDE": op.stride,
        "DILATION": op.dilation,
    }
    return {
        "WIDTH": op.in_streams[0].width,
        "FOLDS": op.channels // op.simd,
        **{
            f"{name}_{axis}": size for name, pair in pairs.items() for axis, size in zip("HW", pair)
        },
        "DEPTHWISE": op.depthwise,
        "BUFFER_WORDS": buffer_words(op),
        "RAM_STYLE": ram_style(layer),
    }
