"""Windows are read from a line buffer while the input fills it, between frames too."""

from leeboard.hardware.rtl.line_buffer import Loop, Scan
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.image import SlidingWindow
from leeboard.support.errors import LeeboardError


def scan(op: SlidingWindow) -> Scan:
    if op.parallel_window:
        raise LeeboardError(
            f"node {op.node.label}: Leeboard's sliding window sends one tap a cycle, "
            "but parallel_window is set",
            "set parallel_window to 0",
        )
    pixel = op.channels // op.simd
    pitches = op.image[1] * pixel, pixel
    windows = [Loop(n, step * pitch) for n, step, pitch in zip(op.out_image, op.stride, pitches)]
    taps = [Loop(n, step * pitch) for n, step, pitch in zip(op.kernel, op.dilation, pitches)]
    inner = (Loop(pixel, 1), *taps) if op.depthwise else (*taps, Loop(pixel, 1))
    return Scan(op.in_streams[0].beats, tuple(windows), inner)


def buffer_words(op: SlidingWindow) -> int:
    """The size of the line buffer, in beats of the input."""
    return scan(op).buffer_words()


def schedule(op: SlidingWindow) -> Schedule:
    return scan(op).schedule()
