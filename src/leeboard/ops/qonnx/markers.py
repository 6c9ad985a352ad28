"""Ops that compute nothing of their own: a debug marker, and a reference to another model."""

from collections.abc import Sequence
from pathlib import Path

from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, TensorType
from leeboard.ops.base import Attribute, Op, UnsupportedOpError
from leeboard.ops.traits import Trait
from leeboard.support.errors import LeeboardError


class DebugMarker(Op):
    op_types = ("DebugMarker",)
    traits = Trait.ELEMENTWISE | Trait.EXACT

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [inputs[0]]


class Partition(Op):
    """Stands for the model in another file, whose inputs and outputs it takes by position.

    Its types are not derived from that file, which a moved build no longer finds. The rule
    `partition-mismatch` compares the two.
    """

    op_types = ("GenericPartition", "StreamingDataflowPartition")
    traits = Trait.PARTITION
    min_inputs = 0
    path = Attribute("model", Path)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        return []

    def load(self) -> FrozenModel:
        if not self.path.is_file():
            raise UnsupportedOpError(self.node, f"its model {self.path} is not there")
        try:
            return freeze(self.path)
        except LeeboardError as error:
            raise UnsupportedOpError(self.node, error.cause) from error
