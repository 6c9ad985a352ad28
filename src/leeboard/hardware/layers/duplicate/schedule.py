"""Each output has its own register, so no reader waits for another's `ready`."""

from leeboard.hardware.rtl.pipeline import REGISTER, indices
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.plumbing import Duplicate


def schedule(op: Duplicate) -> Schedule:
    beats = indices(op.in_streams[0].beats)
    outputs = range(1, op.copies + 1)
    waits = tuple(wait for out in outputs for wait in REGISTER.waits(0, beats, out, beats))
    return Schedule((len(beats),) * (op.copies + 1), waits)
