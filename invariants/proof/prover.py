"""Proving that a change kept a graph's function, or finding an input on which it did not."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leeboard.diagnostics.codes.checks import NotEquivalent
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.change import Change
from leeboard.invariants.proof.blame import Blame, blame_layer, edited_nodes, first_departure
from leeboard.invariants.proof.blocks import Form
from leeboard.invariants.proof.builder import Strategy
from leeboard.invariants.proof.identical import are_identical
from leeboard.invariants.proof.layers import DisputedLayer
from leeboard.invariants.proof.liveness import live_elements, varying_elements
from leeboard.invariants.proof.network import NetworkSearch, search_by_execution, search_network
from leeboard.invariants.proof.numbering import Dispute, Numbering
from leeboard.invariants.proof.ports import (
    IncomparableError,
    arrangements,
    paired_inputs,
    paired_outputs,
)
from leeboard.invariants.proof.reader import Port, read_form
from leeboard.invariants.proof.verdict import Proof
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.own.rows import RowFunction
from leeboard.ops.registry import custom_op

log = logging.getLogger(__name__)

_MOST_LAYERS_SEARCHED = 32


@dataclass
class _Attempt:
    """One numbering of both graphs, what it left in dispute, and the outputs' elements in pairs.

    `mismatch` says why some output could not be compared at all.
    """

    numbering: Numbering
    disputes: list[Dispute]
    outputs: list[tuple[Array, Array]]
    mismatch: Blame | None = None

    @property
    def doubts(self) -> int:
        return sum(len(each.after) for each in self.disputes) + 2**40 * bool(self.mismatch)


def prove_change(change: Change) -> Proof:
    try:
        with np.errstate(all="ignore"):
            return _prove(change)
    except IncomparableError as error:
        return Proof("unknown", reason=f"the graphs cannot be compared: {error}")
    except (ArithmeticError, AssertionError, LookupError, MemoryError, ValueError) as error:
        # The graphs may be broken in any way, and a build must not end for want of a proof.
        log.debug("the prover failed", exc_info=True)
        return Proof("unknown", reason=f"the prover failed with {type(error).__name__}: {error}")


def _prove(change: Change) -> Proof:
    outputs = paired_outputs(change)
    inputs = change.matching.inputs.pairs
    if all(old.type == new.type for old, new in inputs) and are_identical(
        change.before, change.after, [(old.name, new.name) for old, new in inputs], outputs
    ):
        return Proof("proved", exact=True)
    best = None
    for attempt in _attempts(change, outputs):
        if not attempt.doubts:
            return Proof("proved", exact=not attempt.numbering.rounds)
        best = attempt if best is None or attempt.doubts < best.doubts else best
    assert best is not None
    if not change.contract.keeps_function:
        return Proof(
            "unknown", reason="they are not shown equal, and the contract lets them differ"
        )
    proof = _settled(change, best)
    return (
        replace(proof, models=(change.before.model, change.after.model)) if proof.finding else proof
    )


def _attempts(change: Change, outputs: Sequence[tuple[str, str]]) -> Iterator[_Attempt]:
    """Each layout of the inputs, under each strategy that makes a difference to the forms."""

    def calibrate(numbering: Numbering, dispute: Dispute) -> Dispute:
        return DisputedLayer(numbering, (change.before, change.after), dispute).calibrated()

    for ports in paired_inputs(change):
        first = Strategy(
            idealise=_fixed_point_rows(change.before) != _fixed_point_rows(change.after)
        )
        strategies = [first]
        for strategy in strategies:
            forms = [
                _form(s, p, change, strategy) for s, p in zip((change.before, change.after), ports)
            ]
            for thorough in (None, calibrate):
                numbering = Numbering(forms[0], forms[1], thorough)
                if numbering.run(outputs):
                    attempt = _compare_outputs(change, numbering, outputs)
                    if thorough or not attempt.doubts:
                        yield attempt
            if strategy == first:
                wholesale = any(map(numbering.is_wholesale, attempt.disputes))
                if (forms[0].commuted or forms[1].commuted) and wholesale:
                    strategies.append(first._replace(commute=False))
                if forms[0].nested != forms[1].nested or (forms[0].nested and wholesale):
                    strategies.append(first._replace(expand=True))


def _fixed_point_rows(snapshot: Snapshot) -> int:
    return sum(isinstance(custom_op(node), RowFunction) for node in snapshot.graph.nodes)


def _form(snapshot: Snapshot, ports: Sequence[Port], change: Change, strategy: Strategy) -> Form:
    """A graph is the later one of a step and the earlier one of the next, so its form is kept."""
    lenient = change.contract.allows("rounding") or change.contract.allows("precision")
    key = lenient, strategy, [(*port[:3], port.places.shape, port.places.strides) for port in ports]
    kept = snapshot.memo(_last_form)
    if kept[:1] != [key]:
        kept[:] = key, read_form(snapshot, ports, lenient, strategy)
    form: Form = kept[1]
    return form


def _last_form(_: Snapshot) -> list[Any]:
    return []


def _compare_outputs(
    change: Change, numbering: Numbering, outputs: Sequence[tuple[str, str]]
) -> _Attempt:
    forms = numbering.before.form, numbering.after.form
    attempt = _Attempt(numbering, [], [])
    for names in outputs:
        tensors = [form.tensors.get(name) for form, name in zip(forms, names)]
        if tensors[0] is None or tensors[1] is None:
            attempt.mismatch = attempt.mismatch or _unread(change, forms, names)
            continue
        old, new = tensors[0].ids, tensors[1].ids
        movable = change.contract.allows("interface") and old.shape != new.shape
        layouts = arrangements(old, np.arange(new.size).reshape(new.shape), movable)
        if not layouts:
            what = f"output {names[1]} has shape {list(new.shape)}, and had {list(old.shape)}"
            attempt.mismatch = attempt.mismatch or Blame(
                change.after.graph.producers.get(names[1]), what
            )
            continue
        found = [(numbering.differing(old, new.take(each)), each.ravel()) for each in layouts]
        wrong, places = min(found, key=lambda each: len(each[0]))
        attempt.outputs.append((old.ravel(), new.take(places)))
        if wrong.size:
            pair = old.ravel()[wrong], new.take(places[wrong])
            attempt.disputes.append(Dispute(*pair, tensors=names, places=(wrong, places[wrong])))
    inner = numbering.disputes if attempt.mismatch else _live(numbering, attempt.outputs)
    if inner or attempt.disputes:
        # A layer that was paired as a whole may be the cause of these, though it seems to be idle.
        kept = {each.after[0] for each in inner}
        idle = [
            e for e in numbering.disputes if numbering.is_wholesale(e) and kept.isdisjoint(e.after)
        ]
        attempt.disputes[:0] = sorted([*inner, *idle], key=lambda each: each.after[0])
    return attempt


def _live(numbering: Numbering, outputs: Sequence[tuple[Array, Array]]) -> list[Dispute]:
    """The disputes, without the elements that have no effect on either graph's outputs."""
    if not (disputes := numbering.disputes):
        return []
    old, new = (np.concatenate([getattr(e, end) for e in disputes]) for end in ("before", "after"))
    before, after = numbering.before, numbering.after
    ends = [[each[at] for each in outputs] for at in (0, 1)]
    is_live = live_elements(before, ends[0], varying_elements(before), old)
    if not is_live.all():
        varies = varying_elements(after, numbering.unassuming())
        is_live |= live_elements(after, ends[1], varies, new)
    kept = zip(disputes, np.split(is_live, np.cumsum([len(each.after) for each in disputes])))
    return [
        replace(e, before=e.before[live], after=e.after[live]) for e, live in kept if live.any()
    ]


def _unread(change: Change, forms: Sequence[Form], names: Sequence[str]) -> Blame:
    """Why an output has no form: a node before it has none, or it is a constant."""
    for snapshot, form in zip((change.after, change.before), reversed(forms)):
        for name, why in form.unread.items():
            if name not in form.tensors:
                node = snapshot.graph.producers[name]
                return Blame(node, f"{node.label} {why}")
    return Blame(None, f"output {names[1]} is not computed from the inputs in both graphs")


def _settled(change: Change, attempt: _Attempt) -> Proof:
    """Refuted if an input shows a difference, and otherwise unknown."""
    numbering, snapshots = attempt.numbering, (change.before, change.after)
    layers = [
        DisputedLayer(numbering, snapshots, each)
        for each in attempt.disputes[:_MOST_LAYERS_SEARCHED]
    ]
    faulty = next((each for each in layers if each.witness), None)
    if attempt.mismatch:
        search = search_by_execution(change)
    else:
        search = search_network(change, numbering, attempt.outputs, faulty or layers[0])
    if search.is_proof:
        return Proof("proved", exact=not numbering.rounds)
    # If a layer is paired wrongly, so is all that follows it.
    if faulty and not all(each.is_surely_paired for each in layers[: layers.index(faulty)]):
        faulty = None
    if faulty and (search.feed or _stands_alone(change, numbering, faulty, layers)):
        return _refuted(blame_layer(numbering, faulty), faulty, search)
    edits = list(edited_nodes(*snapshots, numbering.after.form))
    if search.feed:
        if layers:
            blame: Blame | None = blame_layer(numbering, layers[0])
        else:
            blame = first_departure(numbering, change.after) or attempt.mismatch
        return _refuted(edits[0] if len(edits) == 1 else blame or Blame(None), None, search)
    return _unknown(attempt, layers, search)


def _stands_alone(
    change: Change, numbering: Numbering, layer: DisputedLayer, layers: Sequence[DisputedLayer]
) -> bool:
    """Whether nothing around the layer can have made up for its difference.

    If its readers differ too, and either does wholesale, it may hold its results in another form.
    """
    if change.contract.allows("interface") and any(a.type != b.type for _, a, b in change.ports()):
        return False
    if layer.may_have_twins:
        return False
    readers = (each for each in layers if layer.after.block in each.after.blocks)
    is_wholesale = numbering.is_wholesale(layer.dispute)
    return not any(is_wholesale or numbering.is_wholesale(each.dispute) for each in readers)


def _refuted(blame: Blame, layer: DisputedLayer | None, search: NetworkSearch) -> Proof:
    label = blame.node.label if blame.node else None
    channel = "" if blame.channel is None else f" in channel {blame.channel}"
    message, why = f"{label or 'the graph'} computes something else{channel}", [blame.what]
    witness = layer.witness if layer else None
    if witness:
        element = f"{witness.tensors[1]}{list(witness.indices[1])}"
        values = f"{witness.values[1]:.7g}, not {witness.expected:.7g}"
        why.append(f"on an input of the layer, {element} is {values}")
    if search.feed:
        effect = f"an input of the whole network shows it: {search.shows}"
    else:
        effect = f"no input of the whole network was found that shows it, in {search.tried:,} tries"
    finding = NotEquivalent.finding(
        message,
        node=label,
        tensor=next(filter(None, reversed(blame.node.outputs)), None) if blame.node else None,
        why="; ".join(filter(None, why)) or None,
        effects=(effect,),
    )
    reason = ": ".join(filter(None, (message, finding.why)))
    return Proof("refuted", label, reason, finding=finding, inputs=search.feed, layer=witness)


def _unknown(attempt: _Attempt, layers: Sequence[DisputedLayer], search: NetworkSearch) -> Proof:
    node: FrozenNode | None
    if attempt.mismatch:
        node, reason, _ = attempt.mismatch
    else:
        opaque = (
            Blame(node, f"{node.label} {why}")
            for part in (layers[0].after, layers[0].before)
            for node in part.nodes
            if (why := part.side.form.unread.get(node.outputs[0]))
        )
        if (found := next(opaque, None)) is None:
            found = blame_layer(attempt.numbering, layers[0])
            label = found.node.label if found.node else "an output"
            found = found._replace(
                what=f"{label} is not shown equal to its counterpart"
                + f" ({found.what})" * bool(found.what)
            )
        node, reason, _ = found
    if len(attempt.disputes) > 1:
        reason += f"; {len(attempt.disputes) - 1} more layers are open"
    if (
        layers
        and not attempt.mismatch
        and all(each.sampled and not each.witness for each in layers)
    ):
        samples = min(each.sampled for each in layers)
        reason += f"; the rest is proved, and each open layer agrees on {samples} inputs of its own"
    else:
        reason += (
            f"; the whole graphs agree on {search.tried:,} inputs"
            if search.tried
            else "; nothing was run"
        )
    return Proof("unknown", node.label if node else None, reason)
