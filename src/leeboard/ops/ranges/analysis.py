"""The ranges of one node, and of a whole graph in one sweep."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import named_datatype, parse_datatype
from leeboard.graph.dtypes import NUMBER_DTYPES, is_float
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode, TensorType
from leeboard.ops.base import InvalidNodeError, Op, UnsupportedOpError
from leeboard.ops.catalogue import has
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.ops.ranges import products as products  # registers, and imports the other transfers
from leeboard.ops.ranges.elementwise import monotone
from leeboard.ops.ranges.interval import ANY_FLOAT, UNBOUNDED, Range, between, of_datatype
from leeboard.ops.ranges.quantising import FREEING
from leeboard.ops.ranges.site import TRANSFERS, NoRangeError, Operand, Result, Site
from leeboard.ops.registry import custom_op, op_class
from leeboard.ops.traits import Trait
from leeboard.support.cache import Cache

# A tensor that mixes more free tensors than this counts as tied to every other.
_MOST_SOURCES = 32
_MANY = frozenset([""])
_cache = Cache[list[Range]](8192)


@dataclass(frozen=True)
class GraphRanges:
    """`derived` is what each tensor's producer can compute, whatever the tensor is declared as.

    `accumulators` holds the sums inside each MVAU and VVAU, by the name of its output.
    """

    derived: Mapping[str, Range]
    accumulators: Mapping[str, Range]


def node_ranges(
    node: FrozenNode,
    operands: Sequence[Operand],
    outputs: Sequence[TensorType] = (),
    *,
    independent: bool = False,
) -> list[Range]:
    """A range for each output, unbounded where nothing is known; then any accumulator's.

    `independent` says that the operands can take their values regardless of each other.
    """
    types = [*outputs, *[UNKNOWN] * (len(node.outputs) - len(outputs))]
    try:
        with np.errstate(all="ignore"):
            result = _transfer(Site(node, operands, types, independent))
            found = result if isinstance(result, list) else [result]
            found[: len(types)] = map(_contained, found, types)
    except (
        NoRangeError,
        InvalidNodeError,
        UnsupportedOpError,
        ValueError,
        IndexError,
        TypeError,
        ArithmeticError,
    ):
        # A node that contradicts itself has no values, and the rules on types report it.
        found = []
    return found + [UNBOUNDED] * (len(types) - len(found))


def graph_ranges(
    graph: FrozenGraph, types: Mapping[str, TensorType], wanted: Iterable[str] | None = None
) -> GraphRanges:
    """The ranges of the `wanted` tensors (by default, all) and of those they are computed from.

    Each tensor is read as its declared datatype narrows it, so a wrong datatype stays local.
    """
    nodes = graph.nodes if wanted is None else _needed(graph, set(wanted))
    operands: dict[str, Operand] = {}
    keys: dict[str, Hashable] = {}
    sources: dict[str, frozenset[str]] = {}
    derived: dict[str, Range] = {}
    accumulators: dict[str, Range] = {}

    def define(name: str, found: Range, origin: frozenset[str]) -> None:
        assumed = found.assuming(declared_datatype(graph, name))
        derived[name], sources[name] = found, origin if found.is_finite else frozenset([name])
        operands[name] = Operand(types.get(name, UNKNOWN), assumed)
        keys[name] = (assumed.key, operands[name].type)

    for name, declared in graph.fed_inputs:
        fed = declared_datatype(graph, name)
        found = of_datatype(fed) if fed and fed.step else _fed(declared.dtype)
        define(name, found, frozenset([name]))
    for node in nodes:
        for name in node.inputs:
            if name not in operands:
                operands[name], keys[name] = _outside(graph, name, types)
        origins = [sources[name] for name in node.inputs if name in sources]
        origin = origins[0] if len(origins) == 1 else frozenset().union(*origins)
        independent = sum(map(len, origins)) == len(origin) and not origin >= _MANY
        origin = origin if len(origin) <= _MOST_SOURCES else _MANY
        outputs = tuple([types.get(name, UNKNOWN) for name in node.outputs])
        ranges = _remembered(node, operands, keys, outputs, independent)
        kind = op_class(node.domain, node.op_type) or Op
        if issubclass(kind, DotProductOp) and len(ranges) > len(outputs) > 0:
            accumulators[node.outputs[0]] = ranges[-1]
        frees = issubclass(kind, FREEING) and not node.attrs.get("noActivation")
        for name, found in zip(node.outputs, ranges):
            if name and not (node.op_type == "Constant" and "value" in node.attrs):
                define(name, found, frozenset([name]) if frees else origin)
    return GraphRanges(derived, accumulators)


def _needed(graph: FrozenGraph, wanted: set[str]) -> list[FrozenNode]:
    nodes = []
    for node in reversed(graph.nodes):
        if not wanted.isdisjoint(node.outputs):
            nodes.append(node)
            wanted.update(node.inputs)
    return nodes[::-1]


@cache
def _fed(container: str | None) -> Range:
    if container not in NUMBER_DTYPES or container == "bool":
        return UNBOUNDED
    return ANY_FLOAT if is_float(container) else of_datatype(named_datatype(container.upper()))


def _outside(
    graph: FrozenGraph, name: str, types: Mapping[str, TensorType]
) -> tuple[Operand, Hashable]:
    """A tensor that the sweep does not compute: a constant, or one of an outer graph."""
    constant = graph.constants.get(name)
    if constant is None and (node := graph.producers.get(name)) and node.op_type == "Constant":
        constant = node.attrs.get("value")
    if not isinstance(constant, Constant):
        return Operand(types.get(name, UNKNOWN)), types.get(name)
    declared = TensorType(constant.dtype, constant.shape)
    # Hashing would read an external file, which may be huge and never be needed.
    key = None if constant.is_external else (constant.digest, declared)
    return Operand(declared, constant=constant), key


def _remembered(
    node: FrozenNode,
    operands: Mapping[str, Operand],
    keys: Mapping[str, Hashable],
    outputs: tuple[TensorType, ...],
    independent: bool,
) -> list[Range]:
    if not _function(node.domain, node.op_type):
        return [UNBOUNDED] * len(outputs)
    inputs = tuple([keys[name] if name else "" for name in node.inputs])
    key = (node.op_type, node.domain, tuple(node.attrs.items()), inputs, outputs, independent)

    def compute() -> list[Range]:
        given = [operands[name] for name in node.inputs]
        return node_ranges(node, given, outputs, independent=independent)

    return compute() if None in inputs else _cache.get(key, compute)


@cache
def _function(domain: str, op_type: str) -> Callable[..., Result] | None:
    if kind := op_class(domain, op_type):
        return next((TRANSFERS[base] for base in kind.__mro__ if base in TRANSFERS), None)
    by_trait = monotone if has(FrozenNode(op_type, (), (), {}), Trait.MONOTONE) else None
    return None if domain else TRANSFERS.get(op_type, by_trait)


def _transfer(site: Site) -> Result:
    node = site.node
    if (function := _function(node.domain, node.op_type)) is None:
        return []
    if (op := custom_op(node)) is None:
        return function(site)
    if isinstance(op, HardwareOp):
        operands = list(site.operands)
        for slot, stream in zip(op.in_slots, op.in_streams):
            if not operands[slot].known.is_finite:
                operands[slot] = operands[slot]._replace(known=of_datatype(stream.datatype))
        site = Site(node, operands, site.outputs, site.independent)
    return function(site, op)


def _contained(found: Range, declared: TensorType) -> Range:
    """The range as its container stores it: fractions are rounded, and integers may wrap."""
    container = declared.dtype or ""
    if container in ("float16", "float32") and not found.whole:
        low, high = found.low.astype(container), found.high.astype(container)
        same = (low == found.low).all() and (high == found.high).all()
        return found if same else between(low, high, False, found.reach, found.step)
    if container.startswith(("int", "uint")) and (limits := parse_datatype(container.upper())):
        if found.min < limits.min or found.max > limits.max:
            return between(float(limits.min), float(limits.max), whole=True)
        if not found.whole:
            return between(np.floor(found.low), np.ceil(found.high), whole=True)
    return found
