"""The nodes that change nothing, which a pass may remove or bypass."""

from collections.abc import Callable, Iterable

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.scope import Scope
from leeboard.ops.arithmetic import NEUTRAL
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait


def originals(
    nodes: Iterable[FrozenNode],
    is_copy: Callable[[FrozenNode], bool] = lambda node: has(node, Trait.COPIES),
) -> dict[str, str]:
    """For each tensor that only copies another, the original. `nodes` are sorted."""
    found: dict[str, str] = {}
    for node in nodes:
        if node.inputs and is_copy(node):
            found.update(dict.fromkeys(node.outputs, found.get(node.inputs[0], node.inputs[0])))
    return found


def copies(scope: Scope) -> dict[str, str]:
    """For each tensor that holds just what an earlier one holds, the original."""
    found: dict[str, str] = {}
    for node in scope.nodes:
        if not node.inputs or not node.outputs:
            continue
        if has(node, Trait.COPIES):
            found.update(dict.fromkeys(node.outputs, found.get(node.inputs[0], node.inputs[0])))
        elif _may_copy(node) and (own := scope.type_of(node.outputs[0])).size:
            for source in _candidates(node, scope):
                if scope.types.get(source) == own:
                    found[node.outputs[0]] = found.get(source, source)
    found.pop("", None)
    return found


def _may_copy(node: FrozenNode) -> bool:
    """Whether some constants, or a result of the input's type and shape, make the node a no-op."""
    by_type = kind(node) in ("Cast", "CastLike", "Expand", "Tile", "Concat", "Split")
    return by_type or has(node, Trait.REORDERS) or kind(node) in (*NEUTRAL, "Dropout", "Pad")


def _candidates(node: FrozenNode, scope: Scope) -> list[str]:
    """The tensors that the node's first output equals, if it has their type and shape."""
    op, first = kind(node), node.inputs[0]
    earlier = scope.graph.producers.get(first)
    undone = earlier if earlier and earlier.inputs else None
    if op in NEUTRAL:
        orders = [node.inputs, node.inputs[::-1]] if op in ("Add", "Mul") else [node.inputs]
        return [names[0] for names in orders if _is_all(scope, names[-1], NEUTRAL[op])]
    if op == "Transpose":
        order = _order(node)
        if order and order == sorted(order):
            return [first]
        inverse = sorted(range(len(order)), key=order.__getitem__)
        return [undone.inputs[0]] if undone and order and _order(undone) == inverse else []
    if op == "Pad":
        return [first] if node.inputs[1:] and _is_all(scope, node.inputs[1], 0) else []
    if op == "Dropout":
        return [] if any(node.inputs[2:]) else [first]  # a third input may switch training on
    if undone and has(node, Trait.RESHAPES) and has(undone, Trait.RESHAPES):
        return [first, undone.inputs[0]]
    return [first]


def _order(node: FrozenNode) -> list[int]:
    order = node.attrs.get("perm") if node.op_type == "Transpose" else None
    return list(order) if isinstance(order, tuple) and {*map(type, order)} == {int} else []


def _is_all(scope: Scope, name: str, value: int) -> bool:
    constant = scope.constants.get(name)
    values = None if constant is None or constant.is_external else scope.summary_of(name)
    return values is not None and values.low == values.high == value
