from dataclasses import dataclass
from typing import NamedTuple

import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, optional_input, static_shape
from leeboard.ops.catalogue import has, kind
from leeboard.ops.registry import OWN_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.averages_to_sums import reduced_axes
from leeboard.passes.streamline.integers import STREAMLINING, between_products


class _Norm(NamedTuple):
    source: ir.Value
    axes: list[int]
    centred: bool
    epsilon: float


@dataclass(frozen=True)
class FindNormalisations(RewritePass):
    """A LayerNorm or an RMSNorm between two products becomes a Normalise, a Mul and an Add.

    It may be one op, or be spelt out as `c / sqrt(mean(c**2) + epsilon)`, where `c` is `x` or
    `x - mean(x)`, and the division may be a product with a reciprocal.
    """

    op_types = ("LayerNormalization", "RMSNormalization", "Div", "Mul")
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        result, is_one_op = node.outputs[0], has(node, Trait.NORMALISES)
        shape = static_shape(result)
        if not shape or result.dtype != ir.DataType.FLOAT:
            return
        found = _of_op(node, len(shape)) if is_one_op else _spelt_out(node)
        if found is None or static_shape(found.source) != shape or not between_products(node):
            return
        attrs = {"axes": found.axes, "centred": found.centred, "epsilon": found.epsilon}
        main = rewriter.node("Normalise", [found.source], attrs, domain=OWN_DOMAIN)
        value = main.outputs[0]
        for slot, op_type in ((1, "Mul"), (2, "Add")) if is_one_op else ():
            if (weights := optional_input(node, slot)) is not None:
                value = rewriter.apply(op_type, value, weights)
        rewriter.replace(result, value)
        rewriter.succeed(node, main)


def _of_op(node: ir.Node, rank: int) -> _Norm | None:
    if any(value.uses() or value.is_graph_output() for value in node.outputs[1:]):
        return None
    axes = list(range(node.attributes.get_int("axis", -1) % rank, rank))
    epsilon = node.attributes.get_float("epsilon", 1e-5)
    return _Norm(input_of(node, 0), axes, node.op_type == "LayerNormalization", epsilon)


def _spelt_out(node: ir.Node) -> _Norm | None:
    left, right = input_of(node, 0), input_of(node, 1)
    for numerator, other in [(left, right)] + [(right, left)] * (node.op_type == "Mul"):
        base, exponent = _as_power(other)
        if exponent != (0.5 if node.op_type == "Div" else -0.5):
            continue
        variance, epsilon = _less_constant(base)
        if epsilon < 0 or (mean := _mean_of(variance)) is None:
            continue
        (squared, exponent), axes = _as_power(mean[0]), mean[1]
        source, centred = _uncentred(squared, axes)
        if exponent == 2 and _uncentred(numerator, axes) == (source, centred):
            return _Norm(source, axes, centred, epsilon)
    return None


def _scalar(value: ir.Value | None) -> float | None:
    array = array_of(value)
    return float(array.item()) if array is not None and array.size == 1 else None


def _as_power(value: ir.Value) -> tuple[ir.Value, float]:
    """A base and an exponent. Past a square, the base would lose its sign."""
    if (node := value.producer()) is None or not node.inputs:
        return value, 1.0
    op, first, last = kind(node), input_of(node, 0), node.inputs[-1]
    if (op == "Mul" and first is last) or (op == "Pow" and _scalar(last) == 2):
        return first, 2.0
    factor = {"Sqrt": 0.5, "Reciprocal": -1.0, "Pow": _scalar(last)}.get(op)
    if op == "Div" and _scalar(first) == 1:
        first, factor = input_of(node, 1), -1.0
    if factor is None:
        return value, 1.0
    base, exponent = _as_power(first)
    return base, exponent * factor


def _less_constant(value: ir.Value) -> tuple[ir.Value, float]:
    if (node := producer_of(value, "Add")) is not None:
        for slot in (0, 1):
            if (constant := _scalar(node.inputs[slot])) is not None:
                return input_of(node, 1 - slot), constant
    return value, 0.0


def _mean_of(value: ir.Value) -> tuple[ir.Value, list[int]] | None:
    node = producer_of(value, "ReduceMean")
    if node is None or not node.attributes.get_int("keepdims", 1):
        return None
    axes = reduced_axes(node, len(static_shape(node.inputs[0]) or (1,)))
    return (input_of(node, 0), axes) if axes else None


def _uncentred(value: ir.Value, axes: list[int]) -> tuple[ir.Value, bool]:
    node = producer_of(value, "Sub")
    if node is not None and _mean_of(input_of(node, 1)) == (input_of(node, 0), axes):
        return input_of(node, 0), True
    return value, False
