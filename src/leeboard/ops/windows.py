"""The sliding window of a convolution or a pool, with its defaults and `auto_pad` resolved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait


def window_count(size: int, kernel: int, stride: int, dilation: int = 1) -> int:
    """How many windows fit along one axis of an already padded image."""
    return (size - (kernel - 1) * dilation - 1) // stride + 1


@dataclass(frozen=True)
class Window:
    """A window's geometry, with one entry for each spatial axis.

    `after` includes the `overhang`: what `ceil_mode` adds beyond the padding that was asked for.
    """

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    overhang: bool = False

    @classmethod
    def of(
        cls, attrs: Mapping[str, Any], image: Sequence[int], kernel: Sequence[int] = ()
    ) -> "Window":
        """From ONNX's attributes and the image's spatial sizes.

        Under `ceil_mode` no window starts in the padding after the image. That is what runtimes
        and PyTorch do; ONNX's own shape inference counts such a window before opset 22.
        """
        kernel, axes = tuple(kernel or attrs["kernel_shape"]), len(image)
        stride = tuple(attrs.get("strides") or (1,) * axes)
        dilation = tuple(attrs.get("dilations") or (1,) * axes)
        mode = attrs.get("auto_pad", "NOTSET")
        pads = (mode != "VALID" and attrs.get("pads")) or (0,) * 2 * axes
        before, after, overhang = list(pads[:axes]), list(pads[axes:]), False
        for axis, (size, taps, step, gap) in enumerate(zip(image, kernel, stride, dilation)):
            reach, last = (taps - 1) * gap + 1, (size - 1) // step * step
            if mode.startswith("SAME"):
                total = max(last + reach - size, 0)
                before[axis] = (total + (mode == "SAME_LOWER")) // 2
                after[axis] = total - before[axis]
            elif attrs.get("ceil_mode"):
                padded = before[axis] + size + after[axis]
                last = -((reach - padded) // step) * step
                if last < before[axis] + size and last + reach > padded:
                    after[axis], overhang = after[axis] + last + reach - padded, True
        return cls(kernel, stride, dilation, tuple(before), tuple(after), overhang)

    @property
    def taps(self) -> int:
        return math.prod(self.kernel)

    @property
    def pads(self) -> tuple[int, ...]:
        return (*self.before, *self.after)

    def counts(self, image: Sequence[int]) -> tuple[int, ...]:
        """The size of the image that the windows make."""
        padded = map(sum, zip(image, self.before, self.after))
        return tuple(map(window_count, padded, self.kernel, self.stride, self.dilation))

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


def transposed_window(
    attrs: Mapping[str, Any], image: Sequence[int], kernel: Sequence[int], result: Sequence[int]
) -> Window:
    """The window of a ConvTranspose whose result has these sizes. Its padding is what it drops."""
    window, mode = Window.of(attrs, image, kernel), attrs.get("auto_pad", "")
    if not (attrs.get("output_shape") or mode.startswith("SAME")):
        return window
    extras = attrs.get("output_padding") or (0,) * len(image)
    sizes = zip(image, window.stride, kernel, window.dilation, extras, result)
    totals = [max((n - 1) * s + (k - 1) * d + 1 + more - out, 0) for n, s, k, d, more, out in sizes]
    before = tuple((total + (mode != "SAME_UPPER")) // 2 for total in totals)
    return replace(window, before=before, after=tuple(t - b for t, b in zip(totals, before)))


def runtimes_disagree(node: FrozenNode, image: Sequence[int]) -> bool:
    """Whether onnxruntime pads this pool otherwise than ONNX's specification says.

    Under `SAME` it leaves out the dilation, and crops an image that the windows do not cover.
    """
    if not has(node, Trait.POOL) or not node.attrs.get("auto_pad", "").startswith("SAME"):
        return False
    window = Window.of(node.attrs, image)
    return any(
        (gap > 1 and taps > 1) or (size - 1) % step - taps > 0
        for size, taps, step, gap in zip(image, window.kernel, window.stride, window.dilation)
    )


def with_explicit_pads(node: FrozenNode, image: Sequence[int], kernel: Sequence[int]) -> FrozenNode:
    """The node with `pads` for `auto_pad`, which onnxruntime refuses on some valid windows."""
    attrs = {key: value for key, value in node.attrs.items() if key != "auto_pad"}
    return node._replace(attrs=attrs | {"pads": Window.of(node.attrs, image, kernel).pads})
