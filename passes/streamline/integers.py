"""Integer tensors: their ranges, and making ops on them that round nothing."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import value_datatype
from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import Datatype, datatype_of, smallest_datatype
from leeboard.graph.dtypes import EXACT_INTEGERS, Array
from leeboard.graph.from_ir import value_type
from leeboard.graph.frozen import UNKNOWN, FrozenNode, TensorType
from leeboard.graph.ir_values import constant_of, input_of, sole_reader, static_shape
from leeboard.graph.traversal import breadth_first
from leeboard.graph.views import View
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.ranges import Operand, node_ranges
from leeboard.ops.ranges.interval import of_datatype
from leeboard.ops.traits import Trait
from leeboard.passes.rewriter import Rewriter

STREAMLINING = Contract.of("datatypes", "rounding", "precision")
# The widest integer that the compiler makes: sums of these stay exact in float64.
MAX_BITS, _FLOAT64_BITS = 48, 53
FLOATS = (ir.DataType.FLOAT, ir.DataType.DOUBLE)


def is_move(node: ir.Node) -> bool:
    """Whether a standard op's outputs are elements of its first input, chosen by place alone."""
    if has(node, Trait.RESIZES):
        crops = node.attributes.get_string("coordinate_transformation_mode") == "tf_crop_and_resize"
        return node.attributes.get_string("mode", "nearest") == "nearest" and not crops
    if node.op_type == "Gather" and not node.domain:
        return constant_of(input_of(node, 1)) is not None
    return has(node, Trait.MOVES) and not node.domain


def integer_type(value: ir.Value | None) -> Datatype | None:
    """The datatype of a tensor that is known to hold whole numbers, all of which float64 has."""
    if value is None:
        return None
    if (constant := constant_of(value)) is not None:
        return _constant_type(constant)
    declared = value_datatype(value)
    is_whole = declared is not None and declared.is_integer
    is_rounded = value.dtype in FLOATS and declared is not None and declared.bits > _FLOAT64_BITS
    return declared if is_whole and not is_rounded else None


def is_integer_stream(value: ir.Value | None) -> bool:
    """Whether it is computed, holds whole numbers as floats, and has a static shape."""
    return (
        value is not None
        and value.const_value is None
        and integer_type(value) is not None
        and value.dtype in FLOATS
        and bool(static_shape(value))
    )


def levels_of(node: ir.Node) -> ir.Value | None:
    """The integers that a node gives: its output or, if float32 cannot be said to hold them all,
    the wider copy of that.
    """
    result, reader = node.outputs[0], sole_reader(node.outputs[0])
    if not is_integer_stream(result) and reader is not None and reader.op_type == "Cast":
        result = reader.outputs[0]
    return result if is_integer_stream(result) else None


def container_for(datatype: Datatype) -> ir.DataType:
    fits = max(-datatype.min, datatype.max) < EXACT_INTEGERS["float32"]
    return ir.DataType.FLOAT if fits else ir.DataType.DOUBLE


def integer_constant(
    rewriter: Rewriter, array: Array, name: str, container: ir.DataType = ir.DataType.FLOAT
) -> ir.Value:
    value = rewriter.constant(np.asarray(array, dtype=container.numpy()), name)
    rewriter.annotate(value, datatype=integer_type(value))
    return value


def cast(rewriter: Rewriter, value: ir.Value, container: ir.DataType | None) -> ir.Value:
    """`value` in another container; it stays an integer tensor if that holds it."""
    if container is None or value.dtype == container:
        return value
    result = rewriter.apply("Cast", value, to=container)
    datatype = integer_type(value)
    if datatype is not None and container in (container_for(datatype), ir.DataType.DOUBLE):
        rewriter.annotate(result, datatype=datatype)
    return result


def result_datatype(
    op_type: str,
    operands: Sequence[ir.Value | Array | Datatype],
    attrs: Mapping[str, Any] | None = None,
    result: TensorType = UNKNOWN,
) -> Datatype:
    """The narrowest type for a standard op's result, by the range analysis.

    A computed operand may take every value of its datatype. A reduction needs its `result`'s shape.
    """
    node = FrozenNode(op_type, ("operand",) * len(operands), ("result",), attrs or {})
    found = node_ranges(node, list(map(_operand, operands)), [result._replace(dtype=None)])[0]
    return smallest_datatype(found.min, found.max)


def _operand(given: ir.Value | Array | Datatype) -> Operand:
    if isinstance(given, Datatype):
        return Operand(known=of_datatype(given))
    constant = constant_of(given) if isinstance(given, ir.Value) else Constant(np.asarray(given))
    if constant is not None:
        return Operand(TensorType(constant.dtype, constant.shape), constant=constant)
    assert isinstance(given, ir.Value)
    return _operand(known_datatype(given))._replace(type=value_type(given))


def integer_op(
    rewriter: Rewriter,
    op_type: str,
    operands: Sequence[ir.Value | Array],
    attrs: Mapping[str, Any] | None = None,
    datatype: Datatype | None = None,
) -> ir.Value:
    """A standard op on integers, annotated, in a container that holds its operands and result."""
    datatype = datatype or result_datatype(op_type, operands, attrs)
    types = [integer_type(x) if isinstance(x, ir.Value) else datatype_of(x) for x in operands]
    container = max(container_for(each) for each in (datatype, *types) if each is not None)
    inputs = [
        cast(rewriter, operand, container)
        if isinstance(operand, ir.Value)
        else integer_constant(rewriter, operand, f"{op_type}_param", container)
        for operand in operands
    ]
    result = rewriter.node(op_type, inputs, attrs).outputs[0]
    rewriter.annotate(result, datatype=datatype)
    return result


def known_datatype(value: ir.Value) -> Datatype:
    """The datatype of a tensor that is known to be an integer one."""
    datatype = integer_type(value)
    assert datatype is not None
    return datatype


def limits(value: ir.Value) -> tuple[int, int]:
    datatype = known_datatype(value)
    return int(datatype.min), int(datatype.max)


def scale_and_shift(rewriter: Rewriter, value: ir.Value, factor: Array, offset: Array) -> ir.Value:
    """`value * factor + offset` for whole constants, leaving out what changes nothing."""
    if np.any(factor != 1):
        value = integer_op(rewriter, "Mul", [value, factor])
    if np.any(offset != 0):
        value = integer_op(rewriter, "Add", [value, offset])
    return value


def datatype_for(*bounds: Array | float) -> Datatype:
    """The narrowest type that holds every one of the bounds."""
    return smallest_datatype(
        min(float(np.min(each)) for each in bounds), max(float(np.max(each)) for each in bounds)
    )


def as_matrix(op_type: str, weights: Array) -> Array:
    """The weights of a MatMul or Conv as [terms of one dot product, outputs]."""
    return weights.reshape(len(weights), -1).T if op_type == "Conv" else weights


def reduced_count(node: ir.Node) -> int:
    """How many elements a reduction with static shapes combines into one."""
    before, after = static_shape(input_of(node, 0)), static_shape(node.outputs[0])
    assert before is not None and after is not None
    return math.prod(before) // max(math.prod(after), 1)


def _constant_type(constant: Constant) -> Datatype | None:
    def compute(array: Array) -> Datatype | None:
        if not array.size or array.dtype.kind not in "iuf" or not np.all(np.rint(array) == array):
            return None
        return datatype_of(array) if max(-float(array.min()), float(array.max())) < 2**62 else None

    return constant.memo("integer type", compute)


def between_products(node: ir.Node) -> bool:
    """Whether it follows a product, and leads to one that reads quantised values. It then has to
    be in hardware; at either end, the host can run it.
    """
    ahead = breadth_first([node], ir.Node.successors)
    quantisers = [each for each in ahead if has(each, Trait.QUANTISER) or is_hardware(each)]
    sides = ([node], ir.Node.predecessors), (quantisers, ir.Node.successors)
    return all(any(has(each, Trait.PRODUCT) for each in breadth_first(*side)) for side in sides)


def is_computed(value: ir.Value | None) -> bool:
    """Whether it depends on an input of the graph. Weights are a few nodes from their constants."""
    pending = [value]
    for each in pending:
        if each is not None and each.const_value is None:
            if (node := each.producer()) is None or has(node, Trait.PRODUCT):
                return True
            pending += [source for source in node.inputs if source not in pending]
    return False


def apply_view(rewriter: Rewriter, value: ir.Value, view: View) -> ir.Value:
    datatype = integer_type(value)
    for move, axes in view.moves:
        if move == "Reshape":
            value = rewriter.apply("Reshape", value, np.array(axes, np.int64))
        else:
            value = rewriter.apply("Transpose", value, perm=axes)
        rewriter.annotate(value, datatype=datatype)
    return value
