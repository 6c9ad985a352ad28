"""The outputs take turns at one input register."""

import math

import numpy as np

from leeboard.hardware.rtl.pipeline import REGISTER, indices, turn_places, turn_waits
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.ops.finn.plumbing import Split


def schedule(op: Split) -> Schedule:
    parts, vectors = [channels // op.simd for channels in op.parts], math.prod(op.vectors)
    waits = turn_waits(1, parts, vectors)
    for track, places in enumerate(turn_places(parts, vectors), start=1):
        beats = indices(len(places))
        frames, successors = np.divmod(places + REGISTER.slots, op.in_streams[0].beats)
        order = np.argsort(successors, kind="stable")
        waits += (
            Wait(track, beats, 0, places, REGISTER.latency),
            Wait(0, successors[order], track, (beats - frames * len(beats))[order], 1),
        )
    return Schedule(tuple(beats * vectors for beats in (sum(parts), *parts)), tuple(waits))
