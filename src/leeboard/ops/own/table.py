"""Any function of one integer, as a table of its values."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op
from leeboard.ops.finn.base import PointwiseOp
from leeboard.ops.traits import Trait


class TableOp(Op):
    """Inputs: whole numbers, and a vector with the results for `first`, `first + 1` and so on.

    Its ends stand for all that lies beyond them.
    """

    traits = Trait.ELEMENTWISE
    min_inputs = 2
    first = Attribute("first", int, 0)

    def look_up(self, values: Array, table: Array) -> Array:
        return np.asarray(table.take(values.astype(np.int64) - self.first, mode="clip"))

    def check_table(self, table: TensorType) -> None:
        if table.shape is not None and (len(table.shape) != 1 or table.size == 0):
            raise self.invalid(f"its table must be a vector, and is {table}")


class TableLookup(TableOp):
    op_types = ("TableLookup",)

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        self.check_table(inputs[1])
        return [inputs[0]._replace(dtype=inputs[1].dtype)]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.look_up(inputs[0], inputs[1])]


class StreamingTable(PointwiseOp, TableOp):
    op_types = ("StreamingTable",)

    @cached_property
    def parameter_types(self) -> dict[int, Datatype]:
        return {1: self.out_type}

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        self.check_table(inputs[1])
        return super().infer(inputs)

    def compute(self, inputs: Sequence[Array]) -> list[Array]:
        return [self.look_up(inputs[0], inputs[1])]
