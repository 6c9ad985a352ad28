from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype, common_datatype, named_datatype
from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.invariants.contract import Contract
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
    product_type,
    reduced_count,
)

_SMALL_INTEGERS = ("int8", "uint8", "int16", "uint16")
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}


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
    params = [array for value in node.inputs[1:] if (array := array_of(value)) is not None]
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
    if np.any(zero_point % 1) or np.any(bits % 1) or not np.all((bits >= 1) & (bits <= 32)):
        return None
    if op.signed and np.all(bits == 1):
        return (
            datatype_for(-1 - zero_point, 1 - zero_point)
            if np.any(zero_point)
            else named_datatype("BIPOLAR")
        )
    return datatype_for(*(end - zero_point for end in integer_limits(bits, op.signed, op.narrow)))


def _derived(node: ir.Node) -> Datatype | None:
    kind = Rewriter.kind(node)
    if not kind or not node.inputs or node.inputs[0] is None:
        return None
    if node.domain:
        return quantiser_type(node)
    source = integer_type(node.inputs[0])
    if kind == "Cast" and source is None:
        container = value_type(input_of(node, 0)).dtype or ""
        return datatype(container.upper()) if container in _SMALL_INTEGERS else None
    if source is None:
        return None
    if is_move(node) or kind in ("Cast", "MaxPool", "GlobalMaxPool"):
        return source
    if kind == "Concat":
        parts = [datatype for value in node.inputs if (datatype := integer_type(value))]
        return common_datatype(parts) if len(parts) == len(node.inputs) else None
    if kind == "ReduceSum" and integer_type(node.outputs[0]) and static_shape(node.inputs[0]):
        return datatype_for(np.array([0, source.min, source.max]) * reduced_count(node))
    other = integer_type(node.inputs[1]) if len(node.inputs) == 2 else None
    if other is None:
        return None
    weights = array_of(node.inputs[1])
    if kind in ("MatMul", "Conv") and weights is not None:
        is_matrix = kind == "Conv" or len(static_shape(node.inputs[1]) or ()) == 2
        return product_type(kind, source, weights) if is_matrix else None
    if kind in _ARITHMETIC and integer_type(node.outputs[0]) is not None:
        ends = [np.array([each.min, each.max], np.float64) for each in (source, other)]
        return datatype_for(_ARITHMETIC[kind].outer(*ends))
    return None
