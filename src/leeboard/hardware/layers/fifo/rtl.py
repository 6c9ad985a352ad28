"""The parameters of `leeboard_fifo`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.parameters import Parameters, ram_style, unsupported
from leeboard.ops.finn.plumbing import Fifo

# Up to this depth LUT RAM is the cheaper, unless `ram_style` says otherwise.
SHALLOW = 64


def parameters(layer: Layer, op: Fifo) -> Parameters:
    if op.depth < 0:
        raise unsupported(layer, f"its depth is {op.depth}", "give it a depth of 0 or more")
    style = ram_style(layer)
    clocked = op.depth > SHALLOW if style == "auto" else style != "distributed"
    return {
        "WIDTH": op.in_streams[0].width,
        "DEPTH": op.depth,
        "CLOCKED": clocked,
        "RAM_STYLE": style,
    }
