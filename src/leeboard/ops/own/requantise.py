"""Requantise: integers to integers by a multiplication, a sum, a rounding and a clip."""

from collections.abc import Sequence

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op
from leeboard.ops.fixed_point import Requantiser, rounding_mode
from leeboard.ops.traits import ROUNDS_TO_GRID, Trait


class Requantising(Op):
    """An op that ends in `clip(round(x * scale + bias) + ActVal, low, high)`, with no error."""

    rounding = Attribute("rounding_mode", rounding_mode, "HALF_CEIL")
    offset = Attribute("ActVal", int, 0)

    def requantiser(self, constants: Sequence[Array]) -> Requantiser:
        """The function itself, from the scale, the bias and the two limits."""
        scale, bias, low, high = constants
        return Requantiser.of(scale, bias, low, high, self.rounding, self.offset)


class RequantisingLayer(Requantising):
    """A layer that requantises. Each of those constants has one value, or one for each channel."""

    def requantiser(self, constants: Sequence[Array]) -> Requantiser:
        return super().requantiser([each.reshape(-1) for each in constants])

    def check_constants(self, constants: Sequence[TensorType], channels: int) -> None:
        for each in constants:
            if each.size not in (None, 1, channels):
                raise self.invalid(f"it has {channels} channels, but requantises by {each}")


class Requantise(Requantising):
    """Inputs: whole numbers, and then the scale, the bias and the limits, which broadcast."""

    op_types = ("Requantise",)
    traits = ROUNDS_TO_GRID | Trait.MONOTONE
    min_inputs = 5
    container = Attribute("outputContainer", str, "float32")

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return [inputs[0]._replace(dtype=self.container)]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.requantiser(inputs[1:])(inputs[0]).astype(self.container)]
