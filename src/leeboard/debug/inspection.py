"""The facts of a model or a build: interface, ops, datatypes, sizes, placement and cycles."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leeboard.debug.trace.sides import Side, open_side
from leeboard.graph.annotations import declared_datatype, declared_layout
from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenNode, Shape, TensorType
from leeboard.interop.flow_folder import read_build
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.infer import constant_value
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str | None
    shape: Shape | None
    datatype: str | None
    layout: str | None


@dataclass(frozen=True)
class NodeFacts:
    """`macs` is None for a product whose shapes are unknown, and `cycles` on the host."""

    name: str
    op_type: str
    place: str
    outputs: tuple[Port, ...]
    macs: int | None
    cycles: int | None
    folding: Mapping[str, int]


@dataclass(frozen=True)
class Inspection:
    """`ops` and `parameters` take in subgraphs and functions; `macs` is for the main graph."""

    model: str
    ir_version: int
    opsets: Mapping[str, int]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    dynamic_dims: tuple[str, ...]
    ops: Mapping[str, int]
    subgraphs: int
    dtypes: Mapping[str, int]
    datatypes: Mapping[str, int]
    parameters: int
    macs: int
    nodes: tuple[NodeFacts, ...]
    cycles_per_frame: int | None


def inspect(path: Path) -> Inspection:
    """Of a build folder, its last checkpoint; an accelerator comes with its host's nodes."""
    side = open_side(read_build(path).checkpoints[-1].path if path.is_dir() else path)
    model, types = side.model, side.snapshot.types
    graphs = [g for top in (model.graph, *(f.body for f in model.functions)) for g in top.walk()]
    nodes = tuple(_node_facts(side, node) for node in model.graph.nodes)
    datatypes = (declared_datatype(graph, name) for graph in graphs for name in graph.annotations)
    scopes = side.snapshot.scopes
    dtypes = (s.types.get(name, UNKNOWN).dtype for s in scopes for name in sorted(s.graph.defined))
    ports = (*side.interface.fed_inputs, *side.interface.outputs)
    shapes = [*(port.type.shape for port in ports), *(each.shape for each in types.values())]
    return Inspection(
        side.name,
        model.ir_version,
        {domain or "ai.onnx": version for domain, version in model.opsets.items()},
        tuple(_port(side.interface, each) for each in side.interface.fed_inputs),
        tuple(_port(side.interface, each) for each in side.interface.outputs),
        _dynamic_dims(ports, shapes),
        dict(Counter(node.op_type for graph in graphs for node in graph.nodes).most_common()),
        len(graphs) - 1,
        dict(Counter(dtype or "unknown" for dtype in dtypes).most_common()),
        dict(Counter(str(each) for each in datatypes if each).most_common()),
        sum(map(_parameters, graphs)),
        sum(node.macs or 0 for node in nodes),
        nodes,
        max((node.cycles for node in nodes if node.cycles is not None), default=None),
    )


def _port(graph: FrozenGraph, entry: Declaration) -> Port:
    datatype, layout = declared_datatype(graph, entry.name), declared_layout(graph, entry.name)
    shown = str(datatype) if datatype else None, "".join(layout) if layout else None
    return Port(entry.name, entry.type.dtype, entry.type.shape, *shown)


def _dynamic_dims(ports: Sequence[Declaration], shapes: Sequence[Shape | None]) -> tuple[str, ...]:
    """The symbols, and each axis of a port that has neither a size nor a symbol."""
    symbols = [dim for shape in shapes for dim in shape or () if isinstance(dim, str)]
    unnamed = [
        f"{name}[{axis}]"
        for name, declared in ports
        for axis, dim in enumerate(declared.shape or ())
        if dim is None
    ]
    return tuple(dict.fromkeys(symbols + unnamed))


def _parameters(graph: FrozenGraph) -> int:
    inline = (constant_value(node) for node in graph.nodes if node.op_type == "Constant")
    return sum(each.size for each in (*graph.constants.values(), *inline) if each is not None)


def _node_facts(side: Side, node: FrozenNode) -> NodeFacts:
    types = side.snapshot.types
    cycles, op = None, custom_op(node)
    with suppress(InvalidNodeError):
        cycles = op.cycles if isinstance(op, HardwareOp) else None
    outputs = [Declaration(name, types.get(name, UNKNOWN)) for name in node.outputs if name]
    return NodeFacts(
        node.label,
        node.op_type,
        "accelerator" if is_hardware(node) else "host",
        tuple(_port(side.graph, each) for each in outputs),
        _macs(node, types),
        cycles,
        {key: node.attrs[key] for key in ("PE", "SIMD", "depth") if key in node.attrs},
    )


def _macs(node: FrozenNode, types: Mapping[str, TensorType]) -> int | None:
    """Multiplications for one sample; a dynamic batch counts as 1."""
    name = kind(node)
    if not has(node, Trait.PRODUCT):
        return 0
    factors = node.inputs[:4:3] if name.startswith("QLinear") else node.inputs[:2]
    shapes = [_sized(types.get(each, UNKNOWN)) for each in (*factors, *node.outputs[:1])]
    if len(shapes) < 3 or not all(shapes):
        return None
    source, weights, result = shapes
    if name == "ConvTranspose":
        return math.prod(source) * math.prod(weights[1:])
    if has(node, Trait.CHANNELS_FIRST | Trait.CHANNELS_LAST) or name == "VVAU":
        return math.prod(result) * math.prod(weights[1:])
    summed = weights[0] if name == "MVAU" else source[0 if node.attrs.get("transA") else -1]
    return math.prod(result) * summed


def _sized(declared: TensorType) -> tuple[int, ...]:
    """The shape with a dynamic first axis as 1, or nothing if another axis is dynamic."""
    first, *rest = declared.shape or (None, None)
    return TensorType(None, (first if isinstance(first, int) else 1, *rest)).static_shape or ()
