"""An accelerator as layers and the links between them, read from its graph."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.ops.finn.base import HardwareOp, Stream
from leeboard.ops.finn.plumbing import Fifo, WidthConverter
from leeboard.ops.registry import custom_op
from leeboard.support.errors import LeeboardError

# Generated files by their relative paths.
Sources = dict[str, str | bytes]


@dataclass(frozen=True, eq=False)
class Layer:
    """`name` is the node's name made into an identifier that is safe in C++, Verilog and Tcl.

    `constants` are the node's inputs after its streams: weights, thresholds.
    """

    name: str
    op: HardwareOp
    constants: tuple[Array, ...] = ()

    def require_legal_folding(self) -> None:
        for fold in self.op.folds:
            fold.require_legal(self.name)


@dataclass(frozen=True)
class Port:
    layer: Layer
    index: int


@dataclass(frozen=True)
class Link:
    """One tensor on its way. A missing end is the accelerator's boundary."""

    tensor: str
    source: Port | None
    sink: Port | None

    @property
    def sent(self) -> Stream | None:
        return self.source.layer.op.out_streams[self.source.index] if self.source else None

    @property
    def received(self) -> Stream | None:
        return self.sink.layer.op.in_streams[self.sink.index] if self.sink else None

    @property
    def stream(self) -> Stream:
        stream = self.sent or self.received
        assert stream is not None
        return stream


@dataclass(frozen=True)
class Design:
    """Layers are in topological order; `inputs` and `outputs` are in the graph's order."""

    layers: tuple[Layer, ...]
    links: tuple[Link, ...]
    inputs: tuple[Link, ...]
    outputs: tuple[Link, ...]

    @cached_property
    def _by_tensor(self) -> dict[str, Link]:
        return {link.tensor: link for link in self.links}

    def links_into(self, layer: Layer) -> list[Link]:
        streamed = layer.op.node.inputs[: len(layer.op.in_streams)]
        return [self._by_tensor[name] for name in streamed]

    def links_from(self, layer: Layer) -> list[Link]:
        return [self._by_tensor[name] for name in layer.op.node.outputs]

    @property
    def plumbing(self) -> list[Layer]:
        """The FIFOs and width converters, which come in after the others' code is written."""
        return [layer for layer in self.layers if isinstance(layer.op, Fifo | WidthConverter)]

    def name_of(self, link: Link) -> str:
        """A link's name in generated code. Tensor names are a model's own, and stay out of it."""
        if link.source is None:
            return f"input{self.inputs.index(link)}"
        return f"{link.source.layer.name}_out{link.source.index}"

    def carried(self, link: Link) -> Stream:
        """A link's stream in the order of the layers at its ends: a FIFO knows nothing of taps."""
        first = last = link
        while first.source and isinstance(first.source.layer.op, Fifo):
            (first,) = self.links_into(first.source.layer)
        while last.sink and isinstance(last.sink.layer.op, Fifo):
            (last,) = self.links_from(last.sink.layer)
        ends = (first.sent, last.received)
        return next((end for end in ends if end and end.taps > 1), link.stream)

    def mismatches(self) -> Iterator[tuple[Link, str]]:
        """Each link whose two ends disagree, so that it cannot be wired, and how."""
        for link in self.links:
            sent, received = link.sent, link.received
            if sent is None or received is None:
                continue
            for what in ("datatype", "width", "beats"):
                ends = getattr(sent, what), getattr(received, what)
                if ends[0] != ends[1]:
                    yield link, f"{what} {ends[0]} is sent, but {ends[1]} is expected"
                    break

    def require_wired(self) -> None:
        for link, problem in self.mismatches():
            assert link.source and link.sink
            raise LeeboardError(
                f"cannot join {link.source.layer.name} to {link.sink.layer.name}: {problem}",
                "run step_set_fifo_depths, which inserts width converters, after the last change "
                "to folding or datatypes",
            )


def read_design(model: FrozenModel) -> Design:
    """Every node must be a layer, and every stream must have one reader."""
    graph = model.graph
    layers: list[Layer] = []
    taken: set[str] = set()
    sources: dict[str, Port | None] = dict.fromkeys(name for name, _ in graph.fed_inputs)
    sinks: dict[str, list[Port | None]] = {}
    for node in graph.nodes:
        op = custom_op(node)
        if not isinstance(op, HardwareOp):
            raise _not_a_design(f"node {node.label} ({node.op_type}) is not a hardware layer")
        count = len(op.in_streams)
        if not all(name in graph.constants for name in node.inputs[count:]):
            raise _not_a_design(f"the parameters of {node.label} are not constants")
        constants = tuple(graph.constants[name].array for name in node.inputs[count:])
        layer = Layer(_identifier(node, taken), op, constants)
        layers.append(layer)
        for index, name in enumerate(node.inputs[:count]):
            if name not in sources:
                raise _not_a_design(f"{node.label} reads {name!r}, which no earlier layer sends")
            sinks.setdefault(name, []).append(Port(layer, index))
        sources.update({name: Port(layer, index) for index, name in enumerate(node.outputs)})
    for name, _ in graph.outputs:
        if sources.get(name) is None:
            raise _not_a_design(f"no layer produces the output {name!r}")
        sinks.setdefault(name, []).append(None)
    for name in sources:
        if (readers := len(sinks.get(name, ()))) != 1:
            raise _not_a_design(f"stream {name!r} has {readers} readers, and needs exactly one")
    links = {name: Link(name, source, sinks[name][0]) for name, source in sources.items()}
    return Design(
        tuple(layers),
        tuple(links.values()),
        tuple(links[name] for name, _ in graph.fed_inputs),
        tuple(links[name] for name, _ in graph.outputs),
    )


def _not_a_design(cause: str) -> LeeboardError:
    return LeeboardError(
        cause, "run step_convert_to_hw and step_create_dataflow_partition on the model first"
    )


def _identifier(node: FrozenNode, taken: set[str]) -> str:
    """Names that end in `_<number>` are no keyword of any language that we write."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", node.name).strip("_")[:64]
    if not re.fullmatch(r"[A-Za-z]\w*_\d+", name):
        name = f"{node.op_type}_{len(taken)}"
    while name.lower() in taken:
        name += f"_{len(taken)}"
    taken.add(name.lower())
    return name
