"""What the soundness rules share: each datatype that is claimed, against the values in reach."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from leeboard.diagnostics.finding import Severity
from leeboard.graph.annotations import DATATYPE, declared_datatype
from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import Datatype, parse_datatype, smallest_datatype
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.finn.matrix import DotProductOp, Thresholding
from leeboard.ops.ranges import GraphRanges, Misfit, Range, graph_ranges
from leeboard.ops.ranges.site import is_numeric, summary
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait


class Claim(NamedTuple):
    """A computed tensor is said to have a datatype, by its annotation or by its producer."""

    scope: Scope
    tensor: str
    datatype: Datatype
    values: Range


class Breach(NamedTuple):
    claim: Claim
    misfit: Misfit
    cause: Literal["padding", "sum", "other"]

    @property
    def node(self) -> FrozenNode | None:
        return self.claim.scope.graph.producers.get(self.claim.tensor)


class ThresholdSite(NamedTuple):
    """A node that compares `values` with the constant named `tensor`."""

    node: FrozenNode
    tensor: str
    table: Constant
    values: Range | None


@dataclass(frozen=True)
class Soundness:
    """`ranges` is the main graph's. `constants` lists those with a datatype that limits them."""

    ranges: GraphRanges
    claims: Sequence[Claim]
    breaches: Sequence[Breach]
    constants: Sequence[tuple[Scope, str, Datatype]]


def soundness(snapshot: Snapshot) -> Soundness:
    """For `Snapshot.memo`. A graph that claims no datatype costs one look at its nodes."""
    claims, constants, main = [], [], GraphRanges({}, {})
    for scope in snapshot.scopes:
        claimed = dict.fromkeys(_annotated(scope))
        if scope is snapshot.main:
            claimed.update(dict.fromkeys(_promised(snapshot)))
        constants += [(scope, name, kind) for name, kind in claimed if name in scope.constants]
        if not claimed:
            continue
        ranges = graph_ranges(scope.graph, scope.types, [name for name, _ in claimed])
        main = ranges if scope is snapshot.main else main
        derived = ranges.derived
        claims += [Claim(scope, n, kind, derived[n]) for n, kind in claimed if n in derived]
    breaches = [
        Breach(claim, misfit, _cause(claim, misfit))
        for claim in claims
        if (misfit := claim.values.misfit(claim.datatype))
    ]
    return Soundness(main, claims, breaches, constants)


def comparisons(snapshot: Snapshot) -> Mapping[str, ThresholdSite]:
    """For `Snapshot.memo`: every node with constant thresholds, by the name of its output."""
    scope, ranges = snapshot.main, snapshot.memo(soundness).ranges
    sites = [(n, 1) for n in scope.nodes if n.op_type == "MultiThreshold"] + [
        (layer.node, 1 if isinstance(layer.op, Thresholding) else 2)
        for layer in snapshot.memo(hardware_layers).layers
        if isinstance(layer.op, Thresholding | DotProductOp)
    ]
    found = {}
    for node, slot in sites:
        table = scope.constants.get(node.inputs[slot]) if len(node.inputs) > slot else None
        if table is None or len(table.shape) != 2 or not is_numeric(table) or not node.outputs:
            continue
        values = ranges.accumulators.get(node.outputs[0])
        if slot == 1 and (values := ranges.derived.get(node.inputs[0])):
            values = values.assuming(declared_datatype(scope.graph, node.inputs[0]))
        found[node.outputs[0]] = ThresholdSite(node, node.inputs[slot], table, values)
    return found


def stray_value(constant: Constant, datatype: Datatype) -> float | None:
    """An element of the constant that is not a value of the datatype."""
    if not datatype.step or not is_numeric(constant):
        return None
    low, high, whole, has_zero = summary(constant)
    for end in (low, high):
        if not datatype.min <= end <= datatype.max:
            return end
    if whole and datatype.is_integer:
        return 0 if datatype.is_bipolar and has_zero else None
    strays = constant.memo(("strays", datatype.name), lambda a: a[~datatype.allows(a)][:1].copy())
    return float(strays[0]) if strays.size else None


def limits(datatype: Datatype) -> str:
    """For a message: INT4 holds the integers -8..7."""
    if datatype.is_bipolar:
        return "BIPOLAR holds only -1 and +1"
    if datatype.step == 1:
        return f"{datatype} holds the integers {datatype.min}..{datatype.max}"
    return f"{datatype} holds {datatype.min}..{datatype.max} in steps of {datatype.step:g}"


def wider_type(values: Range) -> str:
    """The datatype to suggest for these values."""
    if not (values.whole and values.is_finite):
        return "FLOAT32"
    return smallest_datatype(np.floor(values.min), np.ceil(values.max)).name


def overflow_severity(node: FrozenNode | None, values: Range) -> Severity:
    """Two kinds of overflow leave a graph valid by luck, and so are warnings.

    An input of which nothing is declared may only ever be fed small integers. A count of matches
    peaks only for the one input that equals the weights.
    """
    return "warning" if (node and counts_matches(node)) or not values.is_finite else "error"


def counts_matches(node: FrozenNode) -> bool:
    op = custom_op(node)
    return isinstance(op, DotProductOp) and op.counts_matches


def _annotated(scope: Scope) -> Iterator[tuple[str, Datatype]]:
    for name, entries in scope.graph.annotations.items():
        if (kind := parse_datatype(entries.get(DATATYPE, ""))) and kind.step:
            yield name, kind


def _promised(snapshot: Snapshot) -> Iterator[tuple[str, Datatype]]:
    for node in snapshot.graph.nodes:
        if node.op_type == "MultiThreshold" and (kind := _inferred_type(node)):
            yield from ((name, kind) for name in node.outputs)
    for layer in snapshot.memo(hardware_layers).layers:
        yield from ((name, out.datatype) for name, out in layer.writes if out.datatype.step)
        stored, types = enumerate(layer.node.inputs), layer.op.parameter_types
        yield from ((name, types[at]) for at, name in stored if at in types and types[at].step)


def _inferred_type(node: FrozenNode) -> Datatype | None:
    """qonnx gives a MultiThreshold's output its `out_dtype`, unless that is scaled or offset by
    a fraction.
    """
    kind = parse_datatype(str(node.attrs.get("out_dtype")))
    affine = node.attrs.get("out_scale", 1.0), node.attrs.get("out_bias", 0.0)
    whole = all(isinstance(each, float) and each.is_integer() for each in affine)
    return kind if kind and kind.step and whole else None


def _cause(claim: Claim, misfit: Misfit) -> Literal["padding", "sum", "other"]:
    node = claim.scope.graph.producers.get(claim.tensor)
    if node is None:
        return "other"
    if has(node, Trait.PADS) and claim.datatype.is_bipolar:
        return "padding" if misfit.kind == "between" else "other"
    sums = (has(node, Trait.PRODUCT) and not is_hardware(node)) or node.attrs.get("noActivation")
    return "sum" if sums and misfit.kind == "outside" and claim.values.whole else "other"
