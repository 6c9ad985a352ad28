"""One side of a trace: a whole network as one graph, and where its tensors come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from leeboard.graph.bridges import freeze
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenModel, FrozenNode, TensorType
from leeboard.graph.partitions import PARENT_FILE, joined, partition_calls
from leeboard.graph.samples import Feed
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.run import executor_of
from leeboard.numerics.executor import Execution
from leeboard.ops.catalogue import is_hardware
from leeboard.support.errors import LeeboardError

_PARTITION_CHECKPOINT = "step_create_dataflow_partition.onnx"
# Gives the tensors of some samples, of which the first has the given number.
Recorder = Callable[[Sequence[Feed], int], list[dict[str, Array]]]


@dataclass(frozen=True)
class Side:
    """`own` is the model in the file, and `parent` the host's graph if `own` is an accelerator.

    With a `recorder`, the tensors are those of a simulator or of dumps, not of the Python back end.
    `grids` gives the step of each tensor that was recorded as scaled integers.
    """

    name: str
    own: FrozenModel
    parent: FrozenModel | None = None
    recorder: Recorder | None = None
    grids: Mapping[str, float] = field(default_factory=dict)

    @cached_property
    def model(self) -> FrozenModel:
        if self.parent and (call := _call(self.parent)):
            return joined(self.parent, call, self.own, inner_names=True)
        return self.own

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.model)

    @property
    def graph(self) -> FrozenGraph:
        return self.model.graph

    @property
    def interface(self) -> FrozenGraph:
        """The graph whose inputs are those of `graph`, under the names that users know."""
        return (self.parent or self.own).graph

    @property
    def lacks_host(self) -> bool:
        nodes = self.own.graph.nodes
        return self.parent is None and bool(nodes) and all(map(is_hardware, nodes))

    def run(self, feeds: Sequence[Feed], start: int = 0) -> list[Execution]:
        if self.recorder is None:
            return [executor_of(self.snapshot).attempt(feed) for feed in feeds]
        return [Execution(values) for values in self.recorder(feeds, start)]

    def hosted_by(self, parent: FrozenModel | None) -> "Side":
        """With that host's graph around it, if it needs one and that one fits."""
        if parent is None or not self.lacks_host or not _can_host(parent, self.own.graph):
            return self
        return replace(self, parent=parent)


def open_side(path: Path, name: str | None = None) -> Side:
    """A model file; either half of a partitioned one is joined to the other half beside it."""
    side = Side(name or str(path), freeze(path))
    if _call(side.own):
        child = path.with_name(_PARTITION_CHECKPOINT)
        if child.is_file() and (whole := Side(side.name, freeze(child)).hosted_by(side.own)).parent:
            return whole
        raise LeeboardError(
            f"{path} is a host's graph, and its accelerator {child.name} is not beside it",
            f"name the accelerator's checkpoint, with {PARENT_FILE} beside it",
        )
    parent = path.with_name(PARENT_FILE)
    return side.hosted_by(freeze(parent)) if side.lacks_host and parent.is_file() else side


def _call(parent: FrozenModel) -> FrozenNode | None:
    return next(iter(partition_calls(parent.graph)), None)


def _can_host(parent: FrozenModel, inner: FrozenGraph) -> bool:
    call = _call(parent)
    if call is None or len(call.inputs) != len(inner.fed_inputs):
        return False
    outer = [parent.graph.declared.get(name, TensorType()) for name in call.inputs + call.outputs]
    ports = inner.fed_inputs + inner.outputs
    return len(outer) == len(ports) and all(
        theirs.size in (None, port.type.size) for theirs, port in zip(outer, ports)
    )


def with_top_k(side: Side, count: int) -> Side:
    """The network with the labels of its highest scores as output, as `--topk` would build it."""
    graph = side.graph
    (scores,) = (name for name, _ in graph.outputs)
    k, best, labels = (f"{scores}/top_{part}" for part in ("k", "scores", "labels"))
    node = FrozenNode("TopK", (scores, k), (best, labels), {"axis": -1}, name=f"TopK({scores})")
    if side.model.opsets.get("", 10) < 10:
        node = node._replace(inputs=(scores,), attrs={"axis": -1, "k": count})
    ranked = replace(
        graph,
        nodes=(*graph.nodes, node),
        outputs=(Declaration(labels, TensorType("int64")),),
        initializers=(*graph.initializers, (k, Constant(np.array([count], np.int64)))),
    )
    return Side(side.name, replace(side.model, graph=ranked))
