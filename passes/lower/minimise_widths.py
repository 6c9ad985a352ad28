from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, input_of
from leeboard.invariants.contract import Contract
from leeboard.ops.arithmetic import dot_bounds
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.elementwise import Elementwise
from leeboard.ops.finn.image import Padding, SlidingWindow, Upsample
from leeboard.ops.finn.matrix import DotProductOp, Thresholding
from leeboard.ops.finn.plumbing import Concat, Duplicate, Split
from leeboard.ops.finn.reductions import GlobalAccPool, LabelSelect, Pool
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import datatype_for, integer_type

Bounds = tuple[float, float]

# For each layer, the attributes that give the datatype of its first input.
_INPUT_ATTRS: Mapping[type[HardwareOp], tuple[str, ...]] = {
    DotProductOp: ("inputDataType",),
    Thresholding: ("inputDataType",),
    SlidingWindow: ("inputDataType", "outputDataType"),
    Padding: ("inputDataType",),
    Upsample: ("inputDataType",),
    Duplicate: ("inputDataType",),
    Split: ("inputDataType",),
    GlobalAccPool: ("inputDataType",),
    LabelSelect: ("inputDataType",),
    Pool: ("InputDataType",),
    Elementwise: ("lhs_dtype",),
    Concat: (),
}


@dataclass(frozen=True)
class MinimiseWidths(Pass):
    """Narrow weights, thresholds, accumulators and streams to what their exact ranges need.

    Ranges are carried from the inputs through the layers. Bipolar streams stay bipolar, and no
    type ever widens. A graph that has FIFOs or width converters already is left alone.
    """

    contract = Contract.of("datatypes")

    def run(self, rewriter: Rewriter) -> None:
        layers = [(node, rewriter.op(node)) for node in rewriter.graph]
        if not all(isinstance(op, tuple(_INPUT_ATTRS)) for _, op in layers):
            return
        known: dict[ir.Value | None, Bounds] = {}
        for node, op in layers:
            assert isinstance(op, HardwareOp)
            _follow_inputs(node, op, rewriter)
            op = _op(node)
            incoming = [
                known.get(value, (stream.datatype.min, stream.datatype.max))
                for value, stream in zip(node.inputs, op.in_streams)
            ]
            bounds = _narrow(node, op, incoming, rewriter)
            for value, stream in zip(node.outputs, _op(node).out_streams):
                known[value] = bounds or (stream.datatype.min, stream.datatype.max)
                rewriter.annotate(value, datatype=stream.datatype)


def _op(node: ir.Node) -> HardwareOp:
    op = Rewriter.op(node)
    assert isinstance(op, HardwareOp)
    return op


def _least(present: Datatype, *bounds: Array | float) -> str:
    if not present.is_integer or present.is_bipolar:
        return present.name
    needed = datatype_for(*bounds)
    return needed.name if needed.bits < present.bits else present.name


def _follow_inputs(node: ir.Node, op: HardwareOp, rewriter: Rewriter) -> None:
    names = [(integer_type(v) or s.datatype).name for v, s in zip(node.inputs, op.in_streams)]
    own = next(attrs for kind, attrs in _INPUT_ATTRS.items() if isinstance(op, kind))
    attrs: dict[str, Any] = dict.fromkeys(own, names[0])
    if isinstance(op, Concat):
        attrs["inputDataTypes"] = names
    elif isinstance(op, Elementwise) and len(names) == 2:
        attrs["rhs_dtype"] = names[1]
    elif isinstance(op, Pool) and op.function == "MaxPool":
        attrs["OutputDataType"] = names[0]
    rewriter.set_attrs(node, **attrs)


def _narrow(
    node: ir.Node, op: HardwareOp, incoming: list[Bounds], rewriter: Rewriter
) -> Bounds | None:
    """Set the layer's own types, and return the range of its outputs if that is known."""
    low, high = incoming[0]
    if isinstance(op, DotProductOp):
        return _narrow_unit(node, op, incoming[0], rewriter)
    if isinstance(op, Thresholding):
        if op.in_type.is_integer:
            datatype = _clip_thresholds(node, 1, (op.in_type.min, op.in_type.max), rewriter)
            rewriter.set_attrs(node, weightDataType=datatype.name)
        return _levels(node, op, 1)
    if isinstance(op, Elementwise):
        constant = array_of(node.inputs[1])
        other = incoming[-1] if constant is None else (constant.min(), constant.max())
        if op.function not in ("Add", "Mul") or not op.out_type.is_integer:
            return None
        ends = (np.add if op.function == "Add" else np.multiply).outer(
            np.array(incoming[0], float), np.array(other, float)
        )
        # Zero is kept, since padding downstream may need it.
        rewriter.set_attrs(node, out_dtype=_least(op.out_type, ends, 0))
        return ends.min(), ends.max()
    if isinstance(op, Pool) and op.function != "MaxPool":
        ends = np.floor(np.array([low, high]) * op.taps / 2**op.shift)
        rewriter.set_attrs(node, OutputDataType=_least(op.out_type, ends))
        return ends[0], ends[1]
    if isinstance(op, Padding):
        return min(low, 0), max(high, 0)
    if isinstance(op, GlobalAccPool | LabelSelect):
        return None
    return min(each[0] for each in incoming), max(each[1] for each in incoming)


def _narrow_unit(
    node: ir.Node, op: DotProductOp, inputs: Bounds, rewriter: Rewriter
) -> Bounds | None:
    weights = array_of(node.inputs[1])
    if weights is None or not (op.in_type.is_integer and op.weight_type.is_integer):
        return None
    matrix = op.matrix(weights)
    if op.counts_matches:
        sums: Bounds = (0, len(matrix))
    else:
        lows, highs = dot_bounds(matrix, *inputs)
        sums = (lows.min(), highs.max())
        rewriter.set_attrs(node, weightDataType=_least(op.weight_type, weights))
        rewriter.annotate(input_of(node, 1), datatype=_matrix_op(node).weight_type)
    rewriter.set_attrs(node, accDataType=_least(op.acc_type, *sums))
    if not op.has_thresholds:
        rewriter.set_attrs(node, outputDataType=_least(op.out_type, *sums))
        return sums
    _clip_thresholds(node, 2, sums, rewriter)
    return _levels(node, op, 2)


def _matrix_op(node: ir.Node) -> DotProductOp:
    op = _op(node)
    assert isinstance(op, DotProductOp)
    return op


def _levels(node: ir.Node, op: Thresholding | DotProductOp, index: int) -> Bounds | None:
    table = array_of(node.inputs[index])
    return None if table is None or op.out_type.is_bipolar else (op.bias, op.bias + table.shape[1])


def _clip_thresholds(node: ir.Node, index: int, inputs: Bounds, rewriter: Rewriter) -> Datatype:
    """Thresholds beyond the input's range all act alike, so they are pulled in to its ends.

    Their type holds that whole range, since a comparison is made in it.
    """
    table = array_of(node.inputs[index])
    assert table is not None
    clipped = np.clip(np.ceil(table), inputs[0], inputs[1] + 1).astype(table.dtype)
    datatype = datatype_for(clipped, *inputs)
    if np.array_equal(clipped, table):
        rewriter.annotate(input_of(node, index), datatype=datatype)
    else:
        name = input_of(node, index).name or "thresholds"
        rewriter.set_input(node, index, rewriter.constant(clipped, name, datatype))
    return datatype
