"""The named traits of a node that a target's `when` and `requires` can ask for."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.frozen import UNKNOWN, FrozenNode
from leeboard.invariants.scope import Scope
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.ranges.site import is_numeric, summary
from leeboard.ops.registry import base_op_type

PRODUCTS = frozenset({"Conv", "MatMul", "Gemm", "XnorPopcountMatMul", "MVAU", "VVAU"})
_QUANTISERS = frozenset(
    {"Quant", "IntQuant", "BipolarQuant", "Trunc", "MultiThreshold", "QuantAvgPool2d"}
    | {"QuantizeLinear", "DequantizeLinear"}
)
# If their first input lies on a grid, up to a scale and an offset, so do their outputs.
_KEEP_GRID = frozenset(
    {"Identity", "Dropout", "DebugMarker", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
    | {"Transpose", "Pad", "Split", "Slice", "Gather", "Resize", "Upsample", "Im2Col", "Relu"}
    | {"MaxPool", "MaxPoolNHWC", "GlobalMaxPool", "AveragePool", "GlobalAveragePool", "Neg"}
    | {"ReduceMean", "ReduceSum", "ReduceMax", "BatchNormalization", "Clip"}
)
_JOINS = frozenset({"Add", "Sub", "Mul", "Div", "Concat"})
_RANDOM = ("Random", "Bernoulli", "Multinomial")


class Facts:
    """What the traits need to know of a graph, each found in one sweep."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @cached_property
    def fixed(self) -> set[str]:
        """The tensors that a compiler can compute once: constants, and what follows from them."""
        fixed = set(self.scope.constants)
        for node in self.scope.nodes:
            shape = self.scope.types.get(node.inputs[0], UNKNOWN).shape if node.inputs else None
            # The size of a batch does not count: a compiler that needs it fixes it at 1.
            sized = node.op_type == "Shape" and shape and all(type(n) is int for n in shape[1:])
            if sized or (fixed.issuperset(node.reads) and not node.op_type.startswith(_RANDOM)):
                fixed.update(node.outputs)
        return fixed

    def computed(self, node: FrozenNode) -> list[str]:
        return [name for name in node.inputs if name and name not in self.fixed]

    @cached_property
    def _on_grid(self) -> set[str]:
        grid = {name for name in self.scope.types if self._is_integer(name)}
        for node in self.scope.nodes:
            data = self.computed(node) or node.inputs[:1]
            if node.op_type in _JOINS:
                keeps = grid.issuperset(data)
            elif node.op_type in PRODUCTS:
                keeps = all(name in grid or self._is_whole(name) for name in node.inputs[:2])
            else:
                keeps = node.op_type in _KEEP_GRID and grid.issuperset(node.inputs[:1])
            if keeps or node.op_type in _QUANTISERS or is_hardware(node):
                grid.update(node.outputs)
        return grid

    def is_quantised(self, name: str) -> bool:
        return name in self._on_grid or self._is_whole(name)

    @cached_property
    def before_quantiser(self) -> set[str]:
        """The tensors all of whose uses meet a quantiser before any product or output."""
        return self._leading_to(_QUANTISERS, PRODUCTS)

    @cached_property
    def before_layer(self) -> set[str]:
        """The tensors all of whose uses meet a quantiser, a product or a ranking."""
        return self._leading_to(_QUANTISERS | PRODUCTS | {"TopK", "ArgMax"}, frozenset())

    def _leading_to(self, goals: frozenset[str], walls: frozenset[str]) -> set[str]:
        failing = {name for name, _ in self.scope.graph.outputs}
        for node in reversed(self.scope.nodes):
            kind = base_op_type(node.op_type)
            if kind not in goals and (kind in walls or not failing.isdisjoint(node.outputs)):
                failing.update(node.reads)
        return self.scope.graph.producers.keys() - failing

    def _is_integer(self, name: str) -> bool:
        datatype = declared_datatype(self.scope.graph, name)
        if datatype and (datatype.step or datatype.name.startswith("SCALEDINT")):
            return True
        return (self.scope.types[name].dtype or "").startswith(("int", "uint"))

    def _is_whole(self, name: str) -> bool:
        constant = self.scope.constants.get(name)
        return constant is not None and is_numeric(constant) and summary(constant).whole


class Trait(NamedTuple):
    holds: Callable[[FrozenNode, Facts], bool]
    lacking: str


def _quantised(node: FrozenNode, facts: Facts) -> bool:
    consumers = facts.scope.graph.consumers
    readers = [reader for name in node.outputs for reader in consumers.get(name, ())]
    feeds_quantiser = any(reader.op_type in _QUANTISERS for reader in readers)
    return feeds_quantiser or _quantised_input(node, facts)


def _quantised_input(node: FrozenNode, facts: Facts) -> bool:
    return all(map(facts.is_quantised, facts.computed(node)))


def _quantised_weights(node: FrozenNode, facts: Facts) -> bool:
    return any(name in facts.fixed and facts.is_quantised(name) for name in node.inputs[1:2])


def _absorbable(node: FrozenNode, facts: Facts) -> bool:
    return len(facts.computed(node)) > 1 or facts.before_layer.issuperset(node.outputs)


def _whole_factors(node: FrozenNode, facts: Facts) -> bool:
    ends = (*node.inputs[:1], *node.outputs[:1])
    shapes = [facts.scope.types.get(name, UNKNOWN).shape or () for name in ends]
    sizes = [(a, b) for a, b in zip(*shapes) if isinstance(a, int) and isinstance(b, int) and a]
    return all(after >= before and after % before == 0 for before, after in sizes)


def _channel_axis(node: FrozenNode, facts: Facts) -> bool:
    shape = facts.scope.types.get(node.inputs[0], UNKNOWN).shape if node.inputs else None
    axis = node.attrs.get("axis", -1 if node.op_type == "TopK" else 0)
    return not shape or not isinstance(axis, int) or axis % len(shape) in (1, len(shape) - 1)


def _indices_only(node: FrozenNode, facts: Facts) -> bool:
    graph = facts.scope.graph
    values = node.outputs[:1] if node.op_type == "TopK" else ()
    return not any(name in graph.consumers or name in dict(graph.outputs) for name in values)


TRAITS: Mapping[str, Trait] = {
    "quantised": Trait(_quantised, "it is not quantised"),
    "quantised-input": Trait(_quantised_input, "its input is not quantised"),
    "quantised-weights": Trait(_quantised_weights, "its weights are not quantised constants"),
    "constant-operands": Trait(
        lambda node, facts: len(set(facts.computed(node))) <= 1,
        "more than one of its inputs is computed",
    ),
    "before-quantiser": Trait(
        lambda node, facts: facts.before_quantiser.issuperset(node.outputs),
        "no quantiser follows it, so it cannot become thresholds",
    ),
    "absorbable": Trait(_absorbable, "no layer follows that could absorb it"),
    "whole-factors": Trait(_whole_factors, "it does not enlarge by whole factors"),
    "channel-axis": Trait(_channel_axis, "it does not work along the channels"),
    "indices-only": Trait(_indices_only, "its values are used, and not only its indices"),
}
