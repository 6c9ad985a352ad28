"""The parameters of `leeboard_duplicate`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.parameters import Parameters
from leeboard.ops.finn.plumbing import Duplicate


def parameters(layer: Layer, op: Duplicate) -> Parameters:
    return {"WIDTH": op.in_streams[0].width, "OUTPUTS": op.copies}
