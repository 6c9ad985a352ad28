"""The window of a Conv or a pooling node, and the border of a Pad."""

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, optional_input, static_shape
from leeboard.ops.windows import Window

ONLY_ZEROS = (
    "hardware pads only with zeros, around the image\nuse mode='constant' with a value of 0"
)


def window_of(node: ir.Node) -> Window | None:
    """None unless the shapes are static."""
    image, attrs = static_shape(node.inputs[0]), frozen_node(node).attrs
    weights = static_shape(node.inputs[1]) if node.op_type == "Conv" else None
    kernel = weights[2:] if weights else attrs.get("kernel_shape")
    if image is None or static_shape(node.outputs[0]) is None or not kernel or node.domain:
        return None
    return Window.of(attrs, image[2:], kernel)


def pad_widths(pad: ir.Node) -> Array | None:
    """What a Pad adds before and after each axis, as [2, rank], if that is constant."""
    shape, chosen = static_shape(pad.inputs[0]), optional_input(pad, 3)
    pads = pad.attributes.get_ints("pads") or array_of(optional_input(pad, 1))
    axes = slice(None) if chosen is None else array_of(chosen)
    if shape is None or pads is None or axes is None:
        return None
    widths = np.zeros((2, len(shape)), np.int64)
    widths[:, axes] = np.reshape(pads, (2, -1))
    return widths


def zero_border(pad: ir.Node) -> tuple[int, ...] | None:
    """The widths of a Pad, as a Conv's `pads`, if it only puts zeros round an image."""
    given, widths = optional_input(pad, 2), pad_widths(pad)
    fill = pad.attributes.get_float("value", 0.0) if given is None else array_of(given)
    if pad.attributes.get_string("mode", "constant") != "constant" or fill is None or np.any(fill):
        return None
    if widths is None or np.any(widths[:, :2]) or np.any(widths < 0):
        return None
    return tuple(widths[:, 2:].ravel().tolist()) or None
