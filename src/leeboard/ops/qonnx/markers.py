"""Ops that compute nothing of their own: a debug marker, and a reference to another model."""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

from leeboard.graph.bridges import freeze
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import TensorType
from leeboard.ops.base import Attribute, Op, UnsupportedOpError
from leeboard.ops.execute import Executor
from leeboard.ops.traits import Trait
from leeboard.support.errors import LeeboardError

_running: ContextVar[tuple[Path, ...]] = ContextVar("partitions", default=())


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

    def infer(
        self, inputs: Sequence[TensorType], constants: Sequence[Constant | None]
    ) -> list[TensorType]:
        return []

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        if not self.path.is_file():
            raise UnsupportedOpError(self.node, f"its model {self.path} is not there")
        if self.path in _running.get():
            raise self.invalid(f"its model {self.path} contains itself")
        try:
            model = freeze(self.path)
        except LeeboardError as error:
            raise UnsupportedOpError(self.node, error.cause) from error
        names = [name for name, _ in model.graph.fed_inputs]
        if len(names) != len(inputs):
            raise self.invalid(f"it has {len(inputs)} inputs, and its model has {len(names)}")
        token = _running.set((*_running.get(), self.path))
        try:
            return list(Executor(model).run(dict(zip(names, inputs))).values())
        finally:
            _running.reset(token)
