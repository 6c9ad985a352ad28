"""The parameters of `leeboard_split`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.parameters import Parameters
from leeboard.ops.finn.plumbing import Split


def parameters(layer: Layer, op: Split) -> Parameters:
    return {
        "WIDTH": op.in_streams[0].width,
        "OUTPUTS": len(op.parts),
        "BEATS": tuple(channels // op.simd for channels in op.parts),
    }
