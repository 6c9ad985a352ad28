"""Layers that map each element on its own: by a constant, by thresholds, or to another type."""

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.passes.lower.layers import add_layer, shape_of, stream_type
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import container_for, datatype_for, integer_constant


def constant_layer(
    rewriter: Rewriter,
    function: str,
    stream: ir.Value,
    shape: tuple[int, ...],
    constant: Array,
    datatype: Datatype,
) -> ir.Value:
    """`stream`, read as `shape`, plus or times one constant, or one for each channel."""
    wide = container_for(datatype_for(constant))
    param = integer_constant(rewriter, constant.reshape(-1), f"{function}_param", wide)
    return add_layer(
        rewriter,
        f"Elementwise{function}",
        [stream, param],
        PE=1,
        lhs_dtype=stream_type(stream).name,
        rhs_dtype=stream_type(param).name,
        out_dtype=datatype.name,
        lhs_shape=shape,
        rhs_shape=shape_of(param),
        out_shape=shape,
        lhs_style="input",
        rhs_style="const",
    ).outputs[0]


def threshold_layer(
    rewriter: Rewriter,
    stream: ir.Value,
    shape: tuple[int, ...],
    table: Array,
    bias: int,
    datatype: Datatype,
) -> ir.Value:
    """`bias` plus the thresholds that `stream`, read as `shape`, reaches."""
    incoming, table = stream_type(stream), np.sort(table, axis=1)
    if incoming.is_integer:
        table = np.clip(np.ceil(table.astype(np.float64)), incoming.min, incoming.max + 1)
        param = integer_constant(rewriter, table, "thresholds", container_for(datatype_for(table)))
        # FINN's kernels compare in the thresholds' type, so it holds the input too.
        compared = datatype_for(table, incoming.min, incoming.max)
    else:
        param, compared = rewriter.constant(table, "thresholds"), incoming
    rewriter.annotate(param, datatype=compared)
    return add_layer(
        rewriter,
        "Thresholding",
        [stream, param],
        PE=1,
        NumChannels=shape[-1],
        numInputVectors=shape[:-1],
        numSteps=table.shape[1],
        ActVal=0 if datatype.is_bipolar else bias,
        inputDataType=incoming.name,
        weightDataType=compared.name,
        outputDataType=datatype.name,
    ).outputs[0]


def retype(
    rewriter: Rewriter, stream: ir.Value, shape: tuple[int, ...], datatype: Datatype
) -> ir.Value:
    """The same values in another datatype. To BIPOLAR, whatever is positive becomes +1."""
    if datatype.is_bipolar:
        return threshold_layer(rewriter, stream, shape, np.ones((1, 1)), 0, datatype)
    return constant_layer(rewriter, "Add", stream, shape, np.zeros(1), datatype)
