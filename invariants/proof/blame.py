"""Naming the node, the channel and the constant behind a dispute."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leeboard.graph.frozen import FrozenNode
from leeboard.graph.traversal import breadth_first, upstream
from leeboard.invariants.proof.blocks import Block, Form, Mapped, Rows, Scaled, Sums
from leeboard.invariants.proof.functions import Count, Function, Unary
from leeboard.invariants.proof.identical import meaning
from leeboard.invariants.proof.layers import DisputedLayer
from leeboard.invariants.proof.numbering import Numbering
from leeboard.invariants.proof.reach import terms_of
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.arrays import differs, is_numeric
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait

# If no more nodes than this were edited, the fault is in one of them, wherever it shows.
_FEW_EDITS = 3


class Blame(NamedTuple):
    """A node of the later graph, and what about it differs."""

    node: FrozenNode | None
    what: str = ""
    channel: int | None = None


def blame_layer(numbering: Numbering, layer: DisputedLayer) -> Blame:
    """The edited node, in graphs that are otherwise alike; else the first whose result differs."""
    before, after = layer.before.snapshot, layer.after.snapshot
    element = layer.dispute.after[layer.witness.element if layer.witness else 0]
    found = _first_unmatched(numbering, int(element), after)
    edits = list(edited_nodes(before, after, numbering.after.form))
    inside = [edit for edit in edits if any(edit.node is node for node in layer.after.nodes)]
    if not inside and len(edits) <= _FEW_EDITS:
        behind = upstream(after.graph, [layer.after.tensor])
        inside = [e for name in behind for e in edits if e.node and name in e.node.outputs]
    edit = next((each for each in inside if each.node is found.node), next(iter(inside), None))
    if edit is None:
        return next(_other_constant_levels(numbering, layer), found)
    return edit._replace(channel=found.channel if edit.node in layer.after.nodes else None)


def first_departure(numbering: Numbering, snapshot: Snapshot) -> Blame | None:
    """Of graphs whose outputs cannot be compared: the first sum that is new or smaller."""
    old, new = numbering.before, numbering.after
    for side in (old, new):
        for block in side.form.blocks:
            numbering.number(side, block)
            if side is old or not isinstance(block, Sums | Rows):
                continue
            if new.unmatched(block).any():
                return Blame(block.node, _constants_of(block, snapshot))
            partner = new.partner[block.span].max()
            if 0 < partner < new.base and (had := old.form.block_of(partner).size) > block.size:
                return Blame(block.node, f"it has {block.size:,} results, and had {had:,}")
    return None


def _other_constant_levels(numbering: Numbering, layer: DisputedLayer) -> Iterator[Blame]:
    """A level that is constant in both graphs makes no dispute, but shows in the next layer."""
    old, new = numbering.before, numbering.after
    cuts = layer.after.cuts
    if layer.dispute.tensors:
        cuts = cuts | numbering.cuts_behind(new, list(layer.after.blocks))
    for block, other in (pair for pair in numbering.counterparts.items() if pair[1] in cuts):
        partner = new.partner[block.span]
        if other.size != block.size or np.any((partner > 0) & (partner != other.ids)):
            continue
        fixed = np.flatnonzero((new.number[block.span] == 0) & (old.number[other.span] == 0))
        scale, offset = numbering.likely_relation(block, other)
        was, now = old.facts(other.ids[fixed]).offset, new.facts(block.ids[fixed]).offset
        for local in fixed[~np.isclose(was * scale + offset, now)][:1].tolist():
            what = _constants_of(block, layer.after.snapshot)
            yield Blame(block.node, what, _channel(block, local))


def edited_nodes(before: Snapshot, after: Snapshot, form: Form) -> Iterator[Blame]:
    """Of graphs with the same ops in one order: the nodes whose constants or attributes differ.

    An edit of a node that computes a constant is charged to the node that uses that on data.
    """
    pairs = list(zip(before.main.nodes, after.main.nodes))
    if len(before.main.nodes) != len(after.main.nodes) or any(
        a.op_type != b.op_type for a, b in pairs
    ):
        return

    def made_from(name: str) -> Iterator[str]:
        return (output for node in after.graph.consumers.get(name, ()) for output in node.outputs)

    for old, new in pairs:
        what = next(_edits(before, old, after, new), None)
        if what and new.outputs:
            later = breadth_first(new.outputs, made_from)
            user = next((name for name in later if name not in form.constants), "")
            yield Blame(after.graph.producers.get(user, new), what)


def _edits(before: Snapshot, old: FrozenNode, after: Snapshot, new: FrozenNode) -> Iterator[str]:
    for was, name in zip(old.inputs, new.inputs):
        first, second = before.main.constants.get(was), after.main.constants.get(name)
        if first is None or second is None or first == second:
            continue
        if first.shape != second.shape or not (
            is_numeric(first.array) and is_numeric(second.array)
        ):
            yield f"constant {name} has another shape or type"
        elif len(places := np.argwhere(np.atleast_1d(differs(first.array, second.array)))):
            at = tuple(places[0].tolist())
            values = (np.atleast_1d(each.array)[at] for each in (first, second))
            others = f", and {len(places) - 1:,} more of its values changed" * (len(places) > 1)
            yield (
                f"constant {name}{list(at) if first.size > 1 else ''} "
                + "was {:.9g}, and is {:.9g}".format(*values)
                + others
            )
    attrs = [
        dict(meaning(node, snapshot).attrs) for node, snapshot in ((old, before), (new, after))
    ]
    for key in {**attrs[0], **attrs[1]}:
        if attrs[0].get(key) != attrs[1].get(key) and "type" not in key.lower():
            settings = (each.get(key, "not set") for each in attrs)
            yield "attribute {} was {}, and is {}".format(key, *settings)


def _first_unmatched(numbering: Numbering, element: int, snapshot: Snapshot) -> Blame:
    """Back from a disputed element, for as long as what it reads has no match either."""
    side = numbering.after
    block, channel = side.form.block_of(element), None
    while True:
        local = element - block.start
        channel = _channel(block, local) if _channel(block, local) is not None else channel
        if isinstance(block, Sums):
            read, weights = terms_of(block, local)
            read = read[weights != 0]
        elif isinstance(block, Scaled | Mapped | Rows):
            read = np.atleast_1d(
                block.sources[local // (block.width if isinstance(block, Rows) else 1)]
            )
        else:
            break
        if not (unmatched := read[side.number[read] >= side.base]).size:
            if isinstance(block, Mapped | Scaled) and channel is None:
                channel = _channel(root := side.form.block_of(read[0]), read[0] - root.start)
            break
        element = int(unmatched[0])
        block = side.form.block_of(element)
    return Blame(block.node, _constants_of(block, snapshot), channel)


def _channel(block: Block, local: int) -> int | None:
    if (
        isinstance(block, Sums | Rows)
        and len(block.members) > 1
        and not has(block.node, Trait.RESIZES)
    ):
        return int(block.channel[local])
    function: Function | None = block.function if isinstance(block, Mapped) else None
    while isinstance(function, Unary):
        if isinstance(function, Count) and len(function.table.values) > 1:
            return int(function.row[block.channel[local]])
        function = function.argument
    return None


def _constants_of(block: Block, snapshot: Snapshot) -> str:
    node, scope = block.node, snapshot.main
    if node is None:
        return ""
    fixed = [
        name for name in node.inputs[1:] if name in scope.constants or name in scope.graph.producers
    ]
    if isinstance(block, Sums):
        is_weighted = bool(fixed) and not (block.filters == 1).all()
        return (
            f"its weights {fixed[0]}, or the elements that they meet, differ"
            if is_weighted
            else "its terms differ"
        )
    if isinstance(block, Mapped) and block.function.is_stepped:
        stored = [name for name in fixed if name in scope.constants]
        name = stored[-1 if isinstance(block.function, Count) else 0] if stored else ""
        return f"its steps{f', set by {name},' * bool(name)} lie elsewhere"
    return ""
