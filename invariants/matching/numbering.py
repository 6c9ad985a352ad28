"""Value numbering across two graphs: tensors with one number are computed in the same way."""

from collections.abc import Hashable, Mapping

from leeboard.graph.constant import Constant
from leeboard.graph.frozen import FrozenGraph, FrozenNode
from leeboard.invariants.scope import Scope
from leeboard.ops.catalogue import is_hardware, kind
from leeboard.ops.registry import op_class


def signature(node: FrozenNode) -> Hashable:
    """What the node does to its inputs. Most attributes of a layer say only how it is built."""
    if not node.attrs or is_hardware(node):
        return kind(node)
    attrs = frozenset((key, _plain(value)) for key, value in node.attrs.items())
    known = op_class(node.domain, node.op_type)
    return kind(node), known.__module__ if known else node.domain, attrs


def _plain(value: Hashable) -> Hashable:
    if isinstance(value, Constant):
        return value.dtype, value.shape, value.digest
    if isinstance(value, FrozenGraph):
        constants = sorted(constant.digest for _, constant in value.initializers)
        return tuple(map(signature, value.nodes)), tuple(constants)
    if type(value) is tuple and isinstance(value[0], FrozenGraph):
        return tuple(map(_plain, value))
    return value


def number_tensors(
    scope: Scope,
    sources: Mapping[str, Hashable],
    table: dict[Hashable, int],
    copied: Mapping[str, str],
) -> dict[str, int]:
    """Each tensor's value number, from a `table` that is shared with the other graph.

    `sources` identifies what enters the graph. `copied` takes a tensor to an earlier, equal one.
    """
    graph = scope.graph
    numbers = {name: table.setdefault(key, len(table)) for name, key in sources.items()}
    for name in filter(scope.constants.__contains__, (*graph.constants, *graph.producers)):
        numbers[name] = table.setdefault(_plain(scope.constants[name]), len(table))
    for node in scope.nodes:
        if node.op_type == "Constant" and numbers.keys() >= set(node.outputs):
            continue
        operands = tuple([numbers.get(name) for name in scope.reads(node)])
        action = table.setdefault(signature(node), len(table))
        for place, name in enumerate(node.outputs):
            if (number := numbers.get(copied.get(name, ""))) is None:
                number = table.setdefault((action, place, *operands), len(table))
            numbers[name] = number
        numbers.pop("", None)
    return numbers
