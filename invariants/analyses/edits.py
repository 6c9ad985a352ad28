"""Whether a pass changed a constant of a layer, and left the rest of that layer as it was."""

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.change import Change
from leeboard.invariants.matching.numbering import signature


def has_edited_constant(change: Change) -> bool:
    known, constants = change.before.main.constants, change.after.main.constants
    if constants.keys() == known.keys() and all(known[n] == each for n, each in constants.items()):
        return False
    producers, was = change.before.graph.producers, change.matching.was
    return any(
        _is_edit(change, old, node)
        for node in change.after.graph.nodes
        if node.outputs and (old := producers.get(was.get(node.outputs[0], node.outputs[0])))
    )


def _is_edit(change: Change, old: FrozenNode, new: FrozenNode) -> bool:
    if len(old.inputs) != len(new.inputs) or signature(old) != signature(new):
        return False
    known, constants = change.before.main.constants, change.after.main.constants
    pairs = [(known.get(was), constants.get(name)) for was, name in zip(old.inputs, new.inputs)]
    return any(
        first and second and first.size == second.size and first.digest != second.digest
        for first, second in pairs
    )
