"""The padding and the sliding window in front of a convolution or a pooling layer."""

import onnx_ir as ir

from leeboard.graph.datatypes import Datatype
from leeboard.ops.windows import Window
from leeboard.passes.lower.elementwise import retype
from leeboard.passes.lower.layers import add_layer, shape_of, stream_type
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import datatype_for


def image_problem(node: ir.Node, window: Window | None) -> str | None:
    """Why a node's input cannot be streamed as an image, if it cannot."""
    if window is None or len(window.kernel) > 2:
        return "hardware takes only static 1-D and 2-D images\nuse 1-D or 2-D windows"
    source = node.inputs[0]
    assert source is not None
    if shape_of(source)[0] != 1:
        return "its batch size is not 1\nexport the model with a batch of 1"
    return None


def padded(
    rewriter: Rewriter, image: ir.Value, shape: tuple[int, ...], pads: tuple[int, ...]
) -> ir.Value:
    """An image of NHWC `shape` with zeros around it: top, left, bottom, right."""
    if stream_type(image).is_bipolar:
        # Bipolar data has no zero to pad with, so it is widened first.
        image = retype(rewriter, image, shape, datatype_for(-1, 1))
    return add_layer(
        rewriter,
        "FMPadding",
        [image],
        ImgDim=shape[1:3],
        Padding=pads,
        NumChannels=shape[3],
        SIMD=1,
        inputDataType=stream_type(image).name,
    ).outputs[0]


def windows(
    rewriter: Rewriter,
    image: ir.Value,
    shape: tuple[int, ...],
    window: Window,
    counts: tuple[int, ...],
    depthwise: bool,
) -> ir.Value:
    """The stream of `counts` windows of an image of NHWC `shape`, padded with zeros."""
    _, height, width, channels = shape
    if any(window.pads):
        image = padded(rewriter, image, shape, window.pads)
        _, height, width, _ = shape_of(image)
    if window.taps == 1 and counts == (height, width) and window.stride == (1, 1) and not depthwise:
        return image
    return add_layer(
        rewriter,
        "ConvolutionInputGenerator",
        [image],
        ConvKernelDim=window.kernel,
        Stride=window.stride,
        Dilation=window.dilation,
        IFMDim=(height, width),
        OFMDim=counts,
        IFMChannels=channels,
        SIMD=1,
        depthwise=depthwise,
        inputDataType=stream_type(image).name,
        outputDataType=stream_type(image).name,
    ).outputs[0]


def pool_layer(
    rewriter: Rewriter, stream: ir.Value, window: Window, function: str, datatype: Datatype
) -> ir.Value:
    """The maximum or the sum of each of a stream of depthwise windows."""
    _, height, width, depth = shape_of(stream)
    return add_layer(
        rewriter,
        "Pool",
        [stream],
        Channels=depth // window.taps,
        PE=1,
        KernelSize=window.kernel,
        OutImgDims=(height, width),
        Function=function,
        Size=0,
        AccumBits=0 if function == "MaxPool" else datatype.bits,
        InputDataType=stream_type(stream).name,
        OutputDataType=datatype.name,
    ).outputs[0]
