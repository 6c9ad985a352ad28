from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype, common_datatype, named_datatype
from leeboard.graph.from_ir import frozen_node, value_type
from leeboard.graph.ir_values import array_of, arrays_of, input_of, static_shape
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import is_hardware
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import BipolarQuant, Quant, integer_limits
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import (
    FLOATS,
    container_for,
    datatype_for,
    integer_type,
    is_move,
    result_datatype,
)

_SMALL_INTEGERS = ("int8", "uint8", "int16", "uint16")


@dataclass(frozen=True)
class InferDatatypes(Pass):
    """Annotate each float tensor that provably holds whole numbers, and narrow loose annotations.

    Sums and products with constants are only narrowed. They are mostly scales and offsets, which
    streamlining folds away unless the model says that they are integer arithmetic.
    """

    contract = Contract.of("datatypes")

    def run(self, rewriter: Rewriter) -> None:
        for node in rewriter.graph:
            derived = _derived(node)
            if derived is None:
                continue
            for value in node.outputs if is_move(node) else node.outputs[:1]:
                known = integer_type(value)
                fits = value.dtype in FLOATS and container_for(derived) <= (value.dtype or 0)
                if known and any(map(is_hardware, value.consumers())):
                    continue  # The layer declares the datatype that it reads.
                # FINN's import gives a MultiThreshold the type that it has only after an offset.
                if fits and (known is None or node.domain or _is_tighter(derived, known)):
                    rewriter.annotate(value, datatype=derived)
                    if node.op_type == "MultiThreshold":
                        rewriter.set_attrs(node, out_dtype=derived.name)


def _is_tighter(derived: Datatype, known: Datatype) -> bool:
    inside = known.min <= derived.min and derived.max <= known.max
    return inside and derived.bits <= known.bits


def quantiser_type(node: ir.Node) -> Datatype | None:
    """The datatype of a quantiser whose step is 1, so that it gives bare levels."""
    op = Rewriter.op(node)
    params = arrays_of(node.inputs[1:])
    if len(params) != len(node.inputs) - 1 or not params:
        return None
    if isinstance(op, MultiThreshold):
        steps = params[0].shape[-1]
        if (op.out_scale, op.out_bias, steps) == (2, -1, 1):
            return named_datatype("BIPOLAR")
        whole = op.out_scale == 1 and op.out_bias.is_integer()
        return datatype_for(op.out_bias, op.out_bias + steps) if whole else None
    if not isinstance(op, Quant | BipolarQuant) or np.any(params[0] != 1):
        return None
    if isinstance(op, BipolarQuant):
        return named_datatype("BIPOLAR")
    zero_point, bits = params[1:3]
    if np.any(zero_point % 1) or np.any(bits % 1) or not np.all((bits >= 0) & (bits <= 32)):
        return None
    if op.signed and np.all(bits == 1):
        return (
            datatype_for(-1 - zero_point, 1 - zero_point)
            if np.any(zero_point)
            else named_datatype("BIPOLAR")
        )
    low, high = map(op.rounding, integer_limits(bits, op.signed, op.narrow))
    is_bipolar = op.signed & (bits == 1)
    low, high = np.where(is_bipolar, -1, np.minimum(low, high)), np.where(is_bipolar, 1, high)
    return datatype_for(low - zero_point, high - zero_point)


def _derived(node: ir.Node) -> Datatype | None:
    if not node.inputs or node.inputs[0] is None:
        return None
    if node.domain:
        return quantiser_type(node)
    op, source = node.op_type, integer_type(node.inputs[0])
    if op == "Cast" and source is None:
        container = value_type(input_of(node, 0)).dtype or ""
        return named_datatype(container.upper()) if container in _SMALL_INTEGERS else None
    if source is None or is_move(node) or op in ("Cast", "MaxPool", "GlobalMaxPool", "ReduceMax"):
        return source
    operands = [value for value in node.inputs[: 1 if op == "ReduceSum" else None] if value]
    types = [datatype for value in operands if (datatype := integer_type(value))]
    if len(types) < len(operands):
        return None
    if op == "Concat":
        return common_datatype(types)
    if op in ("MatMul", "Conv"):
        weights = array_of(node.inputs[1])
        derives = len(operands) == 2 and weights is not None and (op == "Conv" or weights.ndim == 2)
    else:
        is_sized = op != "ReduceSum" or bool(
            static_shape(operands[0]) and value_type(node.outputs[0]).size
        )
        derives = (
            op in ("Add", "Sub", "Mul", "ReduceSum")
            and is_sized
            and bool(integer_type(node.outputs[0]))
        )
    attrs, result = frozen_node(node).attrs, value_type(node.outputs[0])
    return result_datatype(op, operands, attrs, result) if derives else None
