"""The window of a Conv or a pooling node, with every default and `auto_pad` made explicit."""

import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, optional_input, static_shape


@dataclass(frozen=True)
class Window:
    """One entry for each spatial axis. `after` includes what `ceil_mode` adds."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def pads(self) -> tuple[int, ...]:
        return (*self.before, *self.after)

    def as_2d(self) -> "Window":
        """A 1-D window, as one over an image of a single row."""
        one, none = (1,) * (2 - len(self.kernel)), (0,) * (2 - len(self.kernel))
        return Window(
            one + self.kernel,
            one + self.stride,
            one + self.dilation,
            none + self.before,
            none + self.after,
        )


def window_of(node: ir.Node) -> Window | None:
    """None unless the shapes are static."""
    image, result = static_shape(node.inputs[0]), static_shape(node.outputs[0])
    weights = static_shape(node.inputs[1]) if node.op_type == "Conv" else None
    kernel = weights[2:] if weights else node.attributes.get_ints("kernel_shape")
    if image is None or result is None or kernel is None or node.domain:
        return None
    axes = len(kernel)
    stride = tuple(node.attributes.get_ints("strides") or (1,) * axes)
    dilation = tuple(node.attributes.get_ints("dilations") or (1,) * axes)
    pads = tuple(node.attributes.get_ints("pads") or (0,) * 2 * axes)
    needed = [
        max((count - 1) * step + (size - 1) * gap + 1 - length, 0)
        for length, count, size, step, gap in zip(image[2:], result[2:], kernel, stride, dilation)
    ]
    mode = node.attributes.get_string("auto_pad", "NOTSET")
    before = pads[:axes]
    if mode.startswith("SAME"):
        before = tuple((total + (mode == "SAME_LOWER")) // 2 for total in needed)
    after = tuple(
        max(given, total - lead) for given, total, lead in zip(pads[axes:], needed, before)
    )
    return Window(tuple(kernel), stride, dilation, before, after)


def zero_border(pad: ir.Node) -> tuple[int, ...] | None:
    """The widths of a Pad, as a Conv's `pads`, if it only puts zeros round an image."""
    if pad.attributes.get_string("mode", "constant") != "constant" or optional_input(pad, 3):
        return None
    given = optional_input(pad, 2)
    fill = pad.attributes.get_float("value", 0.0) if given is None else array_of(given)
    pads = pad.attributes.get_ints("pads") or array_of(optional_input(pad, 1))
    if fill is None or np.any(fill) or pads is None:
        return None
    widths = np.array(pads, np.int64).reshape(2, -1)
    if np.any(widths[:, :2]) or np.any(widths < 0):
        return None
    return tuple(widths[:, 2:].ravel().tolist()) or None
