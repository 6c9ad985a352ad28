"""The named traits of a node that a target's `when` and `requires` can ask for."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode, Shape
from leeboard.graph.transposition import Transposition, progression
from leeboard.graph.traversal import reachable
from leeboard.invariants.scope import Scope
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait

# If their first input lies on a grid, up to a scale and an offset, so do their outputs.
_KEEPS_GRID = Trait.EXACT | Trait.SELECTS | Trait.RESIZES | Trait.MAXIMUM | Trait.TOTALS


def is_product(node: FrozenNode) -> bool:
    return has(node, Trait.PRODUCT) or kind(node) in (
        "com.microsoft.QGemm",
        "XnorPopcountMatMul",
        "Einsum",
    )


class Facts:
    """What the traits need to know of a graph, each found in one sweep."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @cached_property
    def fixed(self) -> set[str]:
        """The tensors that a compiler can compute once: constants, and what follows from them."""
        fixed = set(self.scope.constants)
        for node in self.scope.nodes:
            shape = self.shape(node.inputs[0]) if node.inputs else ()
            # The size of a batch does not count: a compiler that needs it fixes it at 1.
            sized = node.op_type == "Shape" and shape and all(type(n) is int for n in shape[1:])
            if sized or (fixed.issuperset(node.reads) and not has(node, Trait.RANDOM)):
                fixed.update(node.outputs)
        return fixed

    @cached_property
    def padded_statically(self) -> set[str]:
        """The tensors whose shapes are static, though known only once a Pad's widths are folded."""
        found: set[str] = set()
        for node in self.scope.nodes:
            data = self.computed(node)
            is_static = all(
                name in found or all(type(n) is int for n in self.shape(name)[1:] or [None])
                for name in data
            )
            by_data = has(node, _KEEPS_GRID | Trait.QUANTISER) and data == list(node.inputs[:1])
            by_data |= has(node, Trait.ELEMENTWISE | Trait.PRODUCT) or kind(node) == "Concat"
            if is_static and by_data and (kind(node) == "Pad" or not found.isdisjoint(data)):
                found.update(node.outputs)
        return found

    def computed(self, node: FrozenNode) -> list[str]:
        return [name for name in node.inputs if name and name not in self.fixed]

    def shape(self, name: str) -> Shape:
        """Empty if it is not known."""
        return self.scope.type_of(name).shape or ()

    def setting(self, node: FrozenNode, name: str, slot: int) -> Array:
        """An attribute, or the constant input that took its place; empty if neither is known."""
        constant = self.scope.constants.get(node.inputs[slot]) if node.inputs[slot:] else None
        return np.ravel(node.attrs.get(name, ()) if constant is None else constant.read())

    def changed_axes(self, node: FrozenNode) -> dict[int, tuple[int, int]]:
        """The lengths of a node's first input and first output, by the axes where they differ."""
        sizes = enumerate(zip(*map(self.shape, (*node.inputs[:1], *node.outputs[:1]))))
        return {n: (a, b) for n, (a, b) in sizes if type(a) is int and type(b) is int and a != b}

    @cached_property
    def _on_grid(self) -> set[str]:
        grid = {name for name in self.scope.types if self._is_integer(name)}
        for node in self.scope.nodes:
            data = self.computed(node) or node.inputs[:1]
            if has(node, Trait.ARITHMETIC) or kind(node) == "Concat":
                keeps = grid.issuperset(data)
            elif is_product(node):
                keeps = all(name in grid or self._is_whole(name) for name in node.inputs[:2])
            else:
                keeps = has(node, _KEEPS_GRID) or node.op_type in ("Cast", "Where")
                keeps |= has(node, Trait.NORMALISES)
                keeps &= grid.issuperset(data if node.op_type == "Where" else node.inputs[:1])
            if keeps or has(node, Trait.QUANTISER) or is_hardware(node):
                grid.update(node.outputs)
        return grid

    @cached_property
    def _sources(self) -> dict[str, str]:
        """For each result of elementwise ops, the earliest tensor that alone decides it."""
        sources: dict[str, str] = {}
        for node in self.scope.nodes:
            found = {sources.get(name, name) for name in self.computed(node)}
            if len(found) == 1 and (has(node, Trait.ELEMENTWISE) or self.is_statistic(node)):
                sources.update(dict.fromkeys(node.outputs, *found))
        return sources

    def is_statistic(self, node: FrozenNode) -> bool:
        """Whether it is a mean within a spelt-out normalisation, and so leads to a square root."""

        def onward(name: str) -> list[str]:
            readers = self.scope.graph.consumers.get(name, ())
            within = [n for n in readers if has(n, Trait.ELEMENTWISE) or kind(n) == "ReduceMean"]
            return [n.outputs[0] for n in within if not has(n, Trait.QUANTISER)]

        met = reachable(node.outputs, onward) if kind(node) == "ReduceMean" else ()
        return any(kind(self.scope.graph.producers[name]) == "Sqrt" for name in met)

    @cached_property
    def between_products(self) -> set[str]:
        """The tensors that follow a product, and lead through a quantiser to another."""
        following, leading, quantised = set[str](), set[str](), set[str]()
        for node in self.scope.nodes:
            if is_product(node) or not following.isdisjoint(node.reads):
                following.update(node.outputs)
        for node in reversed(self.scope.nodes):
            if is_product(node) or not leading.isdisjoint(node.outputs):
                leading.update(node.reads)
            is_first = has(node, Trait.QUANTISER) and not leading.isdisjoint(node.outputs)
            if is_first or not quantised.isdisjoint(node.outputs):
                quantised.update(node.reads)
        return following & quantised

    def has_one_source(self, node: FrozenNode) -> bool:
        """Whether its computed inputs are elementwise functions of one tensor, and it is quantised
        if they are several.
        """
        computed = set(self.computed(node))
        sources = {self._sources.get(name, name) for name in computed}
        is_curve = len(sources) == 1 and self.before_quantiser.issuperset(node.outputs)
        return len(computed) < 2 or is_curve

    def is_quantised(self, name: str) -> bool:
        return name in self._on_grid or self._is_whole(name)

    @cached_property
    def before_quantiser(self) -> set[str]:
        """The tensors all of whose uses meet a quantiser before any product or output."""
        return self._leading_to(Trait.QUANTISER)

    @cached_property
    def before_layer(self) -> set[str]:
        """The tensors all of whose uses meet a quantiser, a product or a ranking."""
        return self._leading_to(Trait.QUANTISER | Trait.PRODUCT | Trait.RANKS)

    def _leading_to(self, goals: Trait) -> set[str]:
        failing = {name for name, _ in self.scope.graph.outputs}
        for node in reversed(self.scope.nodes):
            is_goal = has(node, goals) or (Trait.PRODUCT in goals and is_product(node))
            if not is_goal and (is_product(node) or not failing.isdisjoint(node.outputs)):
                failing.update(node.reads)
        return self.scope.graph.producers.keys() - failing

    def _is_integer(self, name: str) -> bool:
        datatype = declared_datatype(self.scope.graph, name)
        if datatype and (datatype.step or datatype.name.startswith("SCALEDINT")):
            return True
        return (self.scope.types[name].dtype or "").startswith(("int", "uint"))

    def _is_whole(self, name: str) -> bool:
        values = self.scope.summary_of(name)
        return values is not None and values.whole


class Condition(NamedTuple):
    """A test of a node, and what to say of one that fails it."""

    holds: Callable[[FrozenNode, Facts], bool]
    lacking: str


def _quantised(node: FrozenNode, facts: Facts) -> bool:
    consumers = facts.scope.graph.consumers
    readers = [reader for name in node.outputs for reader in consumers.get(name, ())]
    feeds_quantiser = any(has(reader, Trait.QUANTISER) for reader in readers)
    return feeds_quantiser or _quantised_input(node, facts)


def _quantised_input(node: FrozenNode, facts: Facts) -> bool:
    return facts.is_statistic(node) or all(map(facts.is_quantised, facts.computed(node)))


def _quantised_weights(node: FrozenNode, facts: Facts) -> bool:
    return any(name in facts.fixed and facts.is_quantised(name) for name in node.inputs[1:2])


def _quantised_factors(node: FrozenNode, facts: Facts) -> bool:
    return len(facts.computed(node)) > 1 or _quantised_weights(node, facts)


def _absorbable(node: FrozenNode, facts: Facts) -> bool:
    return len(facts.computed(node)) > 1 or facts.before_layer.issuperset(node.outputs)


def _whole_factors(node: FrozenNode, facts: Facts) -> bool:
    return all(
        new > old and new % old == 0 for old, new in facts.changed_axes(node).values() if old
    )


def _channel_axis(node: FrozenNode, facts: Facts) -> bool:
    shape = facts.shape(node.inputs[0]) if node.inputs else ()
    axis = node.attrs.get("axis", -1 if node.op_type == "TopK" else 0)
    return not shape or not isinstance(axis, int) or axis % len(shape) in (1, len(shape) - 1)


def _indices_only(node: FrozenNode, facts: Facts) -> bool:
    graph = facts.scope.graph
    values = node.outputs[:1] if node.op_type == "TopK" else ()
    return not any(name in graph.consumers or name in dict(graph.outputs) for name in values)


def _quantised_operands(node: FrozenNode, facts: Facts) -> bool:
    return facts.has_one_source(node) or _quantised_input(node, facts)


def _equal_shapes(node: FrozenNode, facts: Facts) -> bool:
    return len({facts.shape(name)[1:] for name in facts.computed(node)} - {()}) < 2


def _one_broadcast(node: FrozenNode, facts: Facts) -> bool:
    pairs = list(zip(*(facts.shape(name)[::-1] for name in facts.computed(node))))
    short = {sizes.index(1) for sizes in pairs if 1 in sizes and any(_is_long(n) for n in sizes)}
    return len(short) < 2


def _is_long(size: object) -> bool:
    return isinstance(size, int) and size > 1


def _is_broadcast(node: FrozenNode, facts: Facts) -> bool:
    readers = facts.scope.graph.consumers.get(node.outputs[0], ())
    joins = (has(each, Trait.ARITHMETIC) and len(facts.computed(each)) > 1 for each in readers)
    return all(joins) and all(old == 1 for old, _ in facts.changed_axes(node).values())


def _equal_windows(node: FrozenNode, facts: Facts) -> bool:
    return bool(node.attrs.get("count_include_pad")) or not any(node.attrs.get("pads", ()))


def _whole_image(node: FrozenNode, facts: Facts) -> bool:
    rank, axes = len(facts.shape(node.inputs[0])), facts.setting(node, "axes", 1)
    if not rank or not axes.size or facts.is_statistic(node):
        return True
    return len({*axes % rank} - {0}) == rank - 2 > 0


def _zero_border(node: FrozenNode, facts: Facts) -> bool:
    changed = set(facts.changed_axes(node))
    grows = (facts.setting(node, "pads", 1) >= 0).all() and not changed & {0, 1}
    return bool(grows) and not facts.setting(node, "value", 2).any()


def _plain_slice(node: FrozenNode, facts: Facts) -> bool:
    changed = set(facts.changed_axes(node))
    if (facts.setting(node, "steps", 4) != 1).any() or len(facts.computed(node)) > 1:
        return False
    if changed != {1}:
        return not changed & {0, 1}
    readers = facts.scope.graph.consumers[node.inputs[0]]
    parts = [facts.shape(each.outputs[0])[1:2] for each in readers if kind(each) == "Slice"]
    taken = sum(size for part in parts for size in part if isinstance(size, int))
    return all(
        not isinstance(size, int) or taken >= size for size in facts.shape(node.inputs[0])[1:2]
    )


def _regular_pick(node: FrozenNode, facts: Facts) -> bool:
    if facts.computed(node) != list(node.inputs[:1]):
        return False
    if kind(node) != "Gather":
        return bool((facts.setting(node, "steps", 4) > 0).all())
    indices, sizes = facts.setting(node, "indices", 1), facts.shape(node.inputs[0])
    size = sizes[node.attrs.get("axis", 0) % len(sizes)] if sizes else None
    if not isinstance(size, int) or not size or not indices.size:
        return True
    indices = indices % size
    return bool(progression(indices) or (indices.size == size and Transposition.giving(indices)))


def _keeps_order(node: FrozenNode, facts: Facts) -> bool:
    """Between two ops on channels-first images, a stream is in the order of its pixels."""
    graph, shape = facts.scope.graph, facts.shape(node.inputs[0])

    def meets_image(names: Sequence[str], *, forward: bool) -> bool:
        def nodes(name: str) -> Sequence[FrozenNode]:
            if forward:
                return graph.consumers.get(name, ())
            return [graph.producers[name]] if name in graph.producers else []

        def onward(name: str) -> list[str]:
            alike = [each for each in nodes(name) if has(each, Trait.ELEMENTWISE)]
            return [
                n for each in alike for n in (each.outputs if forward else facts.computed(each))
            ]

        met = (each for name in reachable(names, onward) for each in nodes(name))
        return any(has(n, Trait.CHANNELS_FIRST) and not has(n, Trait.NORMALISES) for n in met)

    if kind(node) == "Transpose":
        moved = [axis for axis in node.attrs.get("perm", ()) if shape[axis:][:1] != (1,)]
        keeps = moved == sorted(moved)
    elif has(node, Trait.NORMALISES):
        keeps = bool(shape) and node.attrs.get("axis", -1) % len(shape) == 1
    elif is_product(node):
        keeps = len(facts.computed(node)) < 2
    else:
        keeps = set(facts.changed_axes(node)) <= {1}
    ends = meets_image(node.inputs[:1], forward=False), meets_image(node.outputs, forward=True)
    return keeps or not all(ends)


def _monotone(node: FrozenNode, facts: Facts) -> bool:
    return not (has(node, Trait.SLOPED) and (facts.setting(node, "alpha", 1) < 0).any())


TRAITS: Mapping[str, Condition] = {
    "quantised": Condition(_quantised, "it is not quantised"),
    "quantised-input": Condition(_quantised_input, "its input is not quantised"),
    "quantised-weights": Condition(_quantised_weights, "its weights are not quantised constants"),
    "quantised-factors": Condition(_quantised_factors, "its weights are not quantised constants"),
    "between-products": Condition(
        lambda node, facts: facts.between_products.issuperset(node.outputs[:1]),
        "it does not lie between two matrix products",
    ),
    "constant-operands": Condition(
        lambda node, facts: len(set(facts.computed(node))) <= 1,
        "more than one of its inputs is computed",
    ),
    "one-source": Condition(
        lambda node, facts: facts.has_one_source(node), "it joins tensors of different sources"
    ),
    "before-quantiser": Condition(
        lambda node, facts: facts.before_quantiser.issuperset(node.outputs),
        "no quantiser follows it, so it cannot become thresholds",
    ),
    "absorbable": Condition(_absorbable, "no layer follows that could absorb it"),
    "whole-factors": Condition(_whole_factors, "it does not enlarge by whole factors"),
    "channel-axis": Condition(_channel_axis, "it does not work along the channels"),
    "indices-only": Condition(_indices_only, "its values are used, and not only its indices"),
    "quantised-operands": Condition(_quantised_operands, "it joins tensors that are not quantised"),
    "equal-shapes": Condition(_equal_shapes, "it broadcasts one computed tensor against another"),
    "one-broadcast": Condition(_one_broadcast, "it broadcasts both of its computed inputs"),
    "broadcast-operand": Condition(_is_broadcast, "it does more than broadcast an operand"),
    "equal-windows": Condition(_equal_windows, "it leaves its padding out of the count"),
    "whole-image": Condition(_whole_image, "it does not reduce exactly the whole image"),
    "zero-border": Condition(_zero_border, "it does more than put zeros around an image"),
    "plain-slice": Condition(_plain_slice, "it neither crops an image nor shares out its channels"),
    "regular-pick": Condition(_regular_pick, "it picks elements unevenly, or out of their order"),
    "keeps-order": Condition(_keeps_order, "it reorders the pixels of a stream"),
    "monotone": Condition(_monotone, "its slope is negative, so it is not monotone"),
}
