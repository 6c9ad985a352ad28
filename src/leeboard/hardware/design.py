"""A graph as layers and the links between them, for the compiler and the checker alike."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from leeboard.graph.constant import Constant
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode
from leeboard.hardware.interface import MOST_DMA_BITS, Interface
from leeboard.ops.finn.base import HardwareOp, Stream
from leeboard.ops.finn.plumbing import PLUMBING
from leeboard.ops.registry import custom_op
from leeboard.support.errors import LeeboardError

# Generated files by their relative paths.
Sources = dict[str, str | bytes]
_PLAIN = Interface()


@dataclass(frozen=True, eq=False)
class Layer:
    """A hardware node, read as its op. `constants` are its constant inputs by their slots.

    In a design that is built, `name` is an identifier that is safe in C++, Verilog and Tcl.
    Nodes with the same attributes may share one `op`, so take their names from `node`.
    """

    name: str
    node: FrozenNode
    op: HardwareOp
    constants: Mapping[int, Constant]

    @cached_property
    def reads(self) -> list[tuple[str, Stream]]:
        """The tensors that are streamed in, each with its stream."""
        inputs, ports = self.node.inputs, zip(self.op.in_slots, self.op.in_streams)
        return [
            (inputs[n], each) for n, each in ports if n < len(inputs) and n not in self.constants
        ]

    @cached_property
    def writes(self) -> list[tuple[str, Stream]]:
        return list(zip(self.node.outputs, self.op.out_streams))

    @property
    def is_plumbing(self) -> bool:
        """Whether it is a FIFO or a width converter: those come in after the other layers."""
        return isinstance(self.op, PLUMBING)

    def with_attrs(self, **attrs: Any) -> "Layer":
        op = self.op.with_attrs(**attrs)
        return Layer(self.name, self.node._replace(attrs=op.node.attrs), op, self.constants)


class Port(NamedTuple):
    """One of a layer's inputs or outputs."""

    layer: Layer
    number: int
    stream: Stream


@dataclass(frozen=True)
class Link:
    """One tensor on its way to one reader. A missing end is the accelerator's boundary."""

    tensor: str
    source: Port | None
    sink: Port | None

    @property
    def stream(self) -> Stream:
        port = self.source or self.sink
        assert port is not None
        return port.stream


@dataclass(frozen=True)
class InnerLink(Link):
    """A link with a layer at each end."""

    source: Port
    sink: Port

    @property
    def fits(self) -> bool:
        return self.source.stream.lanes == self.sink.stream.lanes


@dataclass(frozen=True)
class Design:
    """The layers of a graph, in its order, and the links at their ports."""

    graph: FrozenGraph
    layers: tuple[Layer, ...]
    interface: Interface = _PLAIN

    @cached_property
    def links(self) -> tuple[Link, ...]:
        """The graph's inputs first, and then what each layer sends."""
        sources: dict[str, Port | None] = dict.fromkeys(name for name, _ in self.graph.fed_inputs)
        sinks: dict[str, list[Port | None]] = {name: [None] for name, _ in self.graph.outputs}
        for layer in self.layers:
            for number, (name, stream) in enumerate(layer.reads):
                sinks.setdefault(name, []).append(Port(layer, number, stream))
            for number, (name, stream) in enumerate(layer.writes):
                sources[name] = Port(layer, number, stream)
        return tuple(
            InnerLink(name, source, sink) if source and sink else Link(name, source, sink)
            for name, source in sources.items()
            for sink in sinks.get(name, ())
        )

    @cached_property
    def inner_links(self) -> list[InnerLink]:
        return [link for link in self.links if isinstance(link, InnerLink)]

    @cached_property
    def _by_tensor(self) -> dict[str, Link]:
        return {link.tensor: link for link in self.links}

    @cached_property
    def inputs(self) -> tuple[Link, ...]:
        return tuple(self._by_tensor[name] for name, _ in self.graph.fed_inputs)

    @cached_property
    def outputs(self) -> tuple[Link, ...]:
        return tuple(self._by_tensor[name] for name, _ in self.graph.outputs)

    def links_into(self, layer: Layer) -> list[Link]:
        return [self._by_tensor[name] for name, _ in layer.reads]

    def links_from(self, layer: Layer) -> list[Link]:
        return [self._by_tensor[name] for name in layer.node.outputs]

    @property
    def plumbing(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.is_plumbing]

    def name_of(self, link: Link) -> str:
        """A link's name in generated code. Tensor names are a model's own, and stay out of it."""
        if link.source is None:
            return f"input{self.inputs.index(link)}"
        return f"{link.source.layer.name}_out{link.source.number}"

    def port_bits(self, link: Link) -> int:
        """The width of the `tdata` that carries an input or an output."""
        bits = 8 * self.interface.port_bytes(link.stream)
        if self.interface.dma_ports and bits > MOST_DMA_BITS:
            raise LeeboardError(
                f"the port of {link.tensor!r} has {link.stream.width:,} bits a beat, and AMD's "
                f"AXI DMA takes at most {MOST_DMA_BITS:,}",
                "lower the target frame rate, or leave --dma-ports out",
            )
        return bits

    def carried(self, link: Link) -> Stream:
        """A link's stream in the order of the layers at its ends. Plumbing knows no taps."""
        first = last = link
        while first.source and first.source.layer.is_plumbing:
            (first,) = self.links_into(first.source.layer)
        while last.sink and last.sink.layer.is_plumbing:
            (last,) = self.links_from(last.sink.layer)
        ends = [port.stream for port in (first.source, last.sink) if port]
        window, lanes = next((end for end in ends if end.taps > 1), None), link.stream.lanes
        return (
            replace(window, lanes=lanes, group=window.group or window.lanes)
            if window
            else link.stream
        )

    def mismatches(self) -> Iterator[tuple[InnerLink, str]]:
        """Each link whose two ends disagree, so that it cannot be wired, and how."""
        for link in self.inner_links:
            ends = ((s.datatype, s.width, s.beats) for s in (link.source.stream, link.sink.stream))
            for what, sent, expected in zip(("datatype", "width", "beats"), *ends):
                if sent != expected:
                    yield link, f"{what} {sent} is sent, but {expected} is expected"
                    break

    def require_wired(self) -> None:
        for link, problem in self.mismatches():
            raise LeeboardError(
                f"cannot join {link.source.layer.name} to {link.sink.layer.name}: {problem}",
                "run step_set_fifo_depths, which inserts width converters, after the last change "
                "to folding or datatypes",
            )


def read_layer(
    name: str, node: FrozenNode, op: HardwareOp, constants: Mapping[str, Constant]
) -> Layer:
    """The layer of a node in a graph that has these constants."""
    slots = {slot: constants[each] for slot, each in enumerate(node.inputs) if each in constants}
    return Layer(name, node, op, slots)


def read_design(model: FrozenModel, interface: Interface = _PLAIN) -> Design:
    """A design that can be built: every node is a layer, and every stream has one reader."""
    graph = model.graph
    layers: list[Layer] = []
    taken: set[str] = set()
    readers = dict.fromkeys((name for name, _ in graph.fed_inputs), 0)
    for node in graph.nodes:
        op = custom_op(node)
        if not isinstance(op, HardwareOp):
            raise _not_a_design(f"node {node.label} ({node.op_type}) is not a hardware layer")
        layers.append(read_layer(_identifier(node, taken), node, op, graph.constants))
        for slot, name in enumerate(node.inputs):
            if slot in op.in_slots:
                if name not in readers:
                    raise _not_a_design(
                        f"{node.label} reads {name!r}, which no earlier layer sends"
                    )
                readers[name] += 1
            elif name not in graph.constants:
                raise _not_a_design(f"the parameters of {node.label} are not constants")
        if len(node.outputs) > len(op.out_streams):
            raise op.invalid(f"it sends {len(op.out_streams)} streams, but has more outputs")
        readers.update(dict.fromkeys(node.outputs, 0))
    for name, _ in graph.outputs:
        if name not in graph.producers:
            raise _not_a_design(f"no layer produces the output {name!r}")
        readers[name] += 1
    for name, count in readers.items():
        if count != 1:
            raise _not_a_design(f"stream {name!r} has {count} readers, and needs exactly one")
    return Design(graph, tuple(layers), interface)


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
