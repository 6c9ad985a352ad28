"""The hardware layers of a graph and the links between them, read once for all the stream rules."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from leeboard.graph.datatypes import Datatype
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.finn.base import Fold, HardwareOp, Stream
from leeboard.ops.finn.plumbing import Fifo, WidthConverter
from leeboard.ops.registry import op_class

_CACHE_SIZE = 4096


class _Reading(NamedTuple):
    op: HardwareOp
    slots: tuple[int, ...]
    ins: tuple[Stream, ...]
    outs: tuple[Stream, ...]
    folds: tuple[Fold, ...]
    parameters: Mapping[int, Datatype]


_readings: dict[Hashable, _Reading] = {}


class Layer(NamedTuple):
    """`op` is shared by all nodes with these attributes, so take names from `node` alone.

    `reads` and `writes` pair tensors with streams, and `parameters` constants with datatypes.
    """

    node: FrozenNode
    op: HardwareOp
    reads: Sequence[tuple[str, Stream]]
    writes: Sequence[tuple[str, Stream]]
    folds: Sequence[Fold]
    parameters: Sequence[tuple[str, Datatype]]


class Link(NamedTuple):
    tensor: str
    writer: Layer
    sent: Stream
    reader: Layer
    received: Stream

    @property
    def fits(self) -> bool:
        return self.sent.lanes == self.received.lanes


@dataclass(frozen=True)
class Layers:
    """`is_stitched` says that FIFOs or converters are in, so that links have to fit as they are."""

    layers: Sequence[Layer]
    links: Sequence[Link]
    is_stitched: bool


def hardware_layers(snapshot: Snapshot) -> Layers:
    """For `Snapshot.memo`. A node whose attributes cannot be read is left to `invalid-node`."""
    constants = snapshot.main.constants
    layers = []
    for node in snapshot.main.nodes:
        if not node.domain or (reading := _read(node)) is None:
            continue
        inputs, given = node.inputs, len(node.inputs)
        reads = [
            (inputs[slot], stream)
            for slot, stream in zip(reading.slots, reading.ins)
            if slot < given and inputs[slot] not in constants
        ]
        stored = [(inputs[at], kind) for at, kind in reading.parameters.items() if at < given]
        writes = list(zip(node.outputs, reading.outs))
        layers.append(Layer(node, reading.op, reads, writes, reading.folds, stored))
    writers = {tensor: (layer, stream) for layer in layers for tensor, stream in layer.writes}
    links = [
        Link(tensor, *writers[tensor], layer, stream)
        for layer in layers
        for tensor, stream in layer.reads
        if tensor in writers
    ]
    is_stitched = any(isinstance(layer.op, Fifo | WidthConverter) for layer in layers)
    return Layers(layers, links, is_stitched)


def _read(node: FrozenNode) -> _Reading | None:
    kind = op_class(node.domain, node.op_type)
    if kind is None or not issubclass(kind, HardwareOp):
        return None
    key = (node.op_type, tuple(node.attrs.items()))
    if known := _readings.get(key):
        return known
    try:
        op = kind(node)
        streams = op.in_slots, op.in_streams, op.out_streams
        reading = _Reading(op, *streams, op.folds, op.parameter_types)
        if any(min(s.lanes, s.size) < 1 for s in (*reading.ins, *reading.outs)):
            return None
    except (InvalidNodeError, ValueError, IndexError):
        return None
    if len(_readings) >= _CACHE_SIZE:
        _readings.clear()
    _readings[key] = reading
    return reading
