"""What a step evidently set out to change, read from the graphs on its two sides."""

import re
from collections import Counter
from collections.abc import Iterable

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.frozen import FrozenGraph, FrozenNode
from leeboard.graph.traversal import downstream
from leeboard.interop.known_contracts import step_contract
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait

# What a step may change once it has moved the edges of the graph.
EDGES = Contract.of("interface", "io-names", "values")
_READABLE_NAME = re.compile(r"global_(in|out)(_\d+)?")


def contract_for_step(name: str, before: FrozenGraph, after: FrozenGraph) -> Contract:
    """A standard step's own contract, and for a custom step what can be inferred.

    A custom step may always infer datatypes and layouts again. It may touch the interface only
    where nodes were put at that edge of the graph, or taken from it.
    """
    known = step_contract(name)
    if known is not None:
        # Leeboard's clean-up is also where it declares inputs and adds a top-k, if asked to.
        configured = name == "step_tidy_up" and (
            _postprocessing_changed(before, after) or _input_declared(before, after)
        )
        return known | EDGES if configured else known
    inferred = Contract.of("datatypes", "layouts")
    if all(_READABLE_NAME.fullmatch(entry.name) for entry in (*after.fed_inputs, *after.outputs)):
        inferred |= Contract.of("io-names")
    if _ops(before.nodes) != _ops(after.nodes):
        inferred |= Contract.of("rounding")
    if _hardware_nodes(before):
        inferred |= Contract.of("folding")
    if _hardware_nodes(after) > _hardware_nodes(before):
        inferred |= Contract.of("precision")
    at_the_edges = (_postprocessing_changed, _preprocessing_changed, _input_declared)
    if any(changed(before, after) for changed in at_the_edges):
        inferred |= EDGES
    return inferred


def _ops(nodes: Iterable[FrozenNode]) -> list[str]:
    return [kind(node) for node in nodes if not has(node, Trait.COPIES)]


def _hardware_nodes(graph: FrozenGraph) -> int:
    return sum(is_hardware(node) and not has(node, Trait.COPIES) for node in graph.nodes)


def _postprocessing_changed(before: FrozenGraph, after: FrozenGraph) -> bool:
    """Whether a top-k or a final activation came or went, and no output with it."""

    def ending(node: FrozenNode | None) -> str | None:
        is_activation = has(node, Trait.SOFTMAX) or kind(node) == "Sigmoid"
        return "selection" if has(node, Trait.RANKS) else kind(node) if is_activation else None

    def tail(graph: FrozenGraph) -> Counter[str]:
        return Counter(filter(None, map(ending, graph.nodes)))

    def ends_in_one(graph: FrozenGraph) -> bool:
        return any(ending(graph.producers.get(name)) for name, _ in graph.outputs)

    return (
        len(after.outputs) >= len(before.outputs)
        and tail(before) != tail(after)
        and (ends_in_one(before) or ends_in_one(after))
    )


def _input_declared(before: FrozenGraph, after: FrozenGraph) -> bool:
    """Whether an input that could hold any float is now said to hold integers."""

    def integers(graph: FrozenGraph) -> int:
        datatypes = (declared_datatype(graph, name) for name, _ in graph.fed_inputs)
        return sum(bool(datatype and datatype.is_integer) for datatype in datatypes)

    return len(before.outputs) == len(after.outputs) and integers(after) > integers(before)


def _preprocessing_changed(before: FrozenGraph, after: FrozenGraph) -> bool:
    """Whether nodes were put in front of the inputs, or taken from there, and the rest stayed."""
    shorter, longer = sorted((_data_path(before), _data_path(after)), key=len)
    added = longer[: len(longer) - len(shorter)]
    as_many = len(before.fed_inputs) == len(after.fed_inputs)
    return as_many and bool(added) and longer[len(added) :] == shorter


def _data_path(graph: FrozenGraph) -> list[str]:
    """The ops that depend on an input, in order."""
    reached = downstream(graph, dict(graph.fed_inputs))
    return _ops(node for node in graph.nodes if reached.intersection(node.reads))
