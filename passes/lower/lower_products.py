from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, input_of, optional_input
from leeboard.graph.views import View
from leeboard.passes.base import RewritePass
from leeboard.passes.lower.layers import (
    LOWERING,
    add_layer,
    channels_last,
    enter,
    enter_image,
    leave,
    shape_of,
    stream_type,
)
from leeboard.passes.lower.placement import is_window_sum
from leeboard.passes.lower.windows import image_problem, windows
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import (
    cast,
    container_for,
    datatype_for,
    integer_constant,
    integer_type,
    is_integer_stream,
    result_datatype,
    scale_and_shift,
)
from leeboard.passes.streamline.windows import window_of


@dataclass(frozen=True)
class LowerProducts(RewritePass):
    """An integer MatMul becomes an MVAU, and an integer Conv a sliding window and an MVAU.

    A depthwise Conv gets a VVAU. Any other grouped Conv gets an MVAU with zeros between its groups.
    With bipolar inputs and weights the unit counts matches `p` of `n`, and the product is `2p - n`.
    """

    op_types = ("MatMul", "Conv")
    contract = LOWERING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result, weights = input_of(node, 0), node.outputs[0], array_of(node.inputs[1])
        if not (is_integer_stream(source) and is_integer_stream(result)) or node.domain:
            return None
        if weights is None or integer_type(node.inputs[1]) is None or optional_input(node, 2):
            return None
        if node.op_type == "Conv":
            if problem := image_problem(node, window_of(node)):
                return rewriter.decline(node, problem)
            if is_window_sum(node):
                return None
            unit, view = _convolution(node, rewriter, weights), channels_last(shape_of(result))
        elif weights.ndim == 2 and len(shape_of(source)) > 1:
            view = View(shape_of(result))
            stream = enter(rewriter, source, View(shape_of(source)))
            unit = matrix_unit(rewriter, stream, shape_of(source)[:-1], weights)
        else:
            return rewriter.decline(node, "it needs one weight matrix, and a batch axis")
        terms = weights[0].size if node.op_type == "Conv" else len(weights)
        value = leave(rewriter, unit.outputs[0], view.inverse(), result)
        if all(stream_type(input_of(unit, index)).is_bipolar for index in (0, 1)):
            value = scale_and_shift(rewriter, value, np.array(2.0), np.array(-float(terms)))
        rewriter.replace(result, cast(rewriter, value, result.dtype))
        return rewriter.succeed(node, unit)


def _convolution(node: ir.Node, rewriter: Rewriter, weights: Array) -> ir.Node:
    source, window = input_of(node, 0), window_of(node)
    assert window is not None
    window = window.as_2d()
    shape = channels_last(shape_of(source)).end
    counts = channels_last(shape_of(node.outputs[0])).end[1:3]
    groups, channels, outputs = node.attributes.get_int("group", 1), shape[3], len(weights)
    depthwise = groups == channels == outputs and groups > 1
    stream = windows(rewriter, enter_image(rewriter, source), shape, window, counts, depthwise)
    if depthwise:
        kernels = weights.reshape(channels, 1, *window.kernel)
        attrs = {"Channels": channels, "Kernel": window.kernel, "Dim": counts}
        return _unit(rewriter, "VVAU", stream, kernels, kernels.reshape(channels, -1).T, attrs)
    blocks = weights.reshape(groups, outputs // groups, channels // groups, window.taps)
    matrix = np.zeros(
        (window.taps, groups, channels // groups, groups, outputs // groups), weights.dtype
    )
    for group, block in enumerate(blocks):
        matrix[:, group, :, group] = block.T
    return matrix_unit(rewriter, stream, (1, *counts), matrix.reshape(-1, outputs))


def matrix_unit(
    rewriter: Rewriter, stream: ir.Value, vectors: tuple[int, ...], matrix: Array
) -> ir.Node:
    attrs = {"MW": matrix.shape[0], "MH": matrix.shape[1], "numInputVectors": vectors}
    return _unit(rewriter, "MVAU", stream, matrix, matrix, attrs)


def _unit(
    rewriter: Rewriter,
    op_type: str,
    stream: ir.Value,
    weights: Array,
    matrix: Array,
    attrs: dict[str, Any],
) -> ir.Node:
    param = integer_constant(rewriter, weights, "weights", container_for(datatype_for(weights)))
    datatype = accumulator_type(stream_type(stream), stream_type(param), matrix)
    return add_layer(
        rewriter,
        op_type,
        [stream, param],
        PE=1,
        SIMD=1,
        inputDataType=stream_type(stream).name,
        weightDataType=stream_type(param).name,
        accDataType=datatype.name,
        outputDataType=datatype.name,
        ActVal=0,
        noActivation=1,
        binaryXnorMode=0,
        **attrs,
    )


def accumulator_type(inputs: Datatype, weights: Datatype, matrix: Array) -> Datatype:
    if inputs.is_bipolar and weights.is_bipolar:
        return datatype_for(0, len(matrix))
    return result_datatype("MatMul", [inputs, matrix])
