"""The size, timing and cost of `leeboard_parallel_window`."""

import numpy as np

from leeboard.hardware.costs import counter, pointer, ram, register
from leeboard.hardware.devices.device import Device
from leeboard.hardware.parts.pipeline import REGISTER
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.image import SlidingWindow

_IN, _OUT, _SHIFT = range(3)
_SHORTEST_IN_MEMORY = 4


def gaps(op: SlidingWindow) -> tuple[int, int]:
    """The beats between two taps of a row, and from the last of a row to the first of the next."""
    folds = op.channels // op.simd
    along = op.dilation[1] * folds
    return along, op.dilation[0] * op.image[1] * folds - (op.kernel[1] - 1) * along


def delays(op: SlidingWindow) -> list[int]:
    """The length of the delay line before each tap."""
    (along, down), (rows, columns) = gaps(op), op.kernel
    return [along] * (rows * (columns - 1)) + [down] * (rows - 1) + [1]


def schedule(op: SlidingWindow) -> Schedule:
    """The inner track shifts a beat in. It cannot while a window waits to leave."""
    shifts = indices(op.in_streams[0].beats)
    geometry = zip(op.kernel, op.dilation, op.stride)
    corners = tuple(slice((taps - 1) * gap, None, step) for taps, gap, step in geometry)
    ends = shifts.reshape(*op.image, -1)[corners].reshape(-1)
    windows = indices(len(ends))
    frames, following = np.divmod(ends + 1, len(shifts))
    order = np.argsort(following)
    waits = (
        *REGISTER.waits(_IN, shifts, _SHIFT, shifts),
        Wait(_OUT, windows, _SHIFT, ends, 1),
        Wait(_SHIFT, following[order], _OUT, (windows - frames * len(ends))[order], 0),
    )
    return Schedule((len(shifts), len(ends), len(shifts)), waits)


def cost(op: SlidingWindow, device: Device) -> Resources:
    width = op.in_streams[0].width
    total = register(device, width) + counter(op.channels // op.simd) + Resources(12, 8)
    total += counter(op.image[0]) + counter(op.image[1])
    for depth in delays(op):
        if depth < _SHORTEST_IN_MEMORY:
            total += Resources(0, depth * width)
        else:
            total += ram(device, width, depth - 1, op.ram_style) + pointer(depth - 1)
            total += Resources(0, width + pointer(depth - 1).flip_flops)
    return total
