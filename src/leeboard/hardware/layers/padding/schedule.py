"""Pixels wait in an input register while zeros are sent. A frame starts with its first pixel."""

from leeboard.hardware.rtl.pipeline import REGISTER, earlier, indices
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.ops.finn.image import Padding


def schedule(op: Padding) -> Schedule:
    (height, width), (top, left, _, _) = op.image, op.pads
    writes = op.out_streams[0].beats
    grid = indices(writes).reshape(*op.out_image, -1)
    places = grid[top : top + height, left : left + width].reshape(-1)
    reads = indices(len(places))
    waits = (
        Wait(1, indices(1), 0, indices(1), REGISTER.latency),
        Wait(1, places, 0, reads, REGISTER.latency),
        Wait(0, reads, 1, earlier(places, writes, REGISTER.slots), 1),
    )
    return Schedule((len(reads), writes), waits)
