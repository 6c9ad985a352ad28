"""What a layer costs on the device."""

from dataclasses import astuple, dataclass

from leeboard.hardware.design import Layer
from leeboard.hardware.layers import layer_part


@dataclass(frozen=True)
class Resources:
    """`memory_bits` counts the weights, thresholds and buffers, wherever they are placed."""

    luts: int = 0
    flip_flops: int = 0
    bram18: int = 0
    urams: int = 0
    dsps: int = 0
    memory_bits: int = 0

    def __add__(self, other: "Resources") -> "Resources":
        return Resources(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other))))


def layer_cost(layer: Layer) -> Resources:
    """An estimate for our Verilog. It reads the shapes of the constants, never their values."""
    cost: Resources = layer_part(layer.op, "cost").cost(layer)
    return cost
