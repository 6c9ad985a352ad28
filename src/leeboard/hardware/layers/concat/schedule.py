"""The inputs take turns at one output register."""

import math

from leeboard.hardware.rtl.pipeline import REGISTER, indices, turn_places, turn_waits
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.plumbing import Concat


def schedule(op: Concat) -> Schedule:
    parts, vectors = [channels // op.simd for channels in op.parts], math.prod(op.vectors)
    waits = turn_waits(0, parts, vectors)
    for track, places in enumerate(turn_places(parts, vectors)):
        waits += REGISTER.waits(track, indices(len(places)), len(parts), places)
    return Schedule(tuple(beats * vectors for beats in (*parts, sum(parts))), tuple(waits))
