"""Where in a graph a pass acted, which is where an edit is likeliest to trip it."""

from collections.abc import Collection, Sequence

from leeboard.graph.frozen import FrozenGraph, FrozenNode

# A node that is gone counts this many times as much as one that was only rewired.
_GONE = 3


def changed_nodes(before: FrozenGraph, after: FrozenGraph) -> list[FrozenNode]:
    """The nodes that `after` lacks, whatever they are named."""
    present = {(node.op_type, node.domain, node.inputs, node.outputs) for node in after.nodes}
    return [n for n in before.nodes if (n.op_type, n.domain, n.inputs, n.outputs) not in present]


def gone_nodes(changed: Sequence[FrozenNode], after: FrozenGraph) -> list[FrozenNode]:
    """Those whose op has neither their operands nor their results any more."""
    kept = {(node.op_type, ends) for node in after.nodes for ends in (node.inputs, node.outputs)}
    return [n for n in changed if kept.isdisjoint({(n.op_type, n.inputs), (n.op_type, n.outputs)})]


def sites_of(
    after: FrozenGraph, changed: Sequence[FrozenNode], named: Collection[str]
) -> list[str]:
    """The first results of the changed nodes, and of the `named` ones that they no longer read."""
    bypassed = [
        name
        for node in changed
        if node.outputs and (now := after.producers.get(node.outputs[0]))
        for name in node.inputs
        if name in named and name not in now.inputs
    ]
    nodes = [*changed, *gone_nodes(changed, after) * (_GONE - 1)]
    sites = [node.outputs[0] for node in nodes if node.outputs]
    return sites + [name for name in bypassed if name not in sites]
