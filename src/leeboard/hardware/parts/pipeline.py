"""The timing of `leeboard_queue`, which ends every pipeline.

A pipeline never stalls. A result takes a slot of the queue in the cycle of its last operand, and
the slot is free again in the cycle after the result has left.
"""

from dataclasses import dataclass

import numpy as np

from leeboard.hardware.schedule import Indices, Schedule, Wait, indices


def earlier(events: Indices, length: int, back: int) -> Indices:
    """For each of `events`, the one `back` places before it, on a track of `length` a frame."""
    frames, places = np.divmod(indices(len(events)) - back, len(events))
    return np.asarray(events[places] + frames * length)


@dataclass(frozen=True)
class Pipeline:
    """A result can leave `latency` cycles after its last operand, and one can be started every
    `spacing` cycles.
    """

    latency: int
    spacing: int = 1

    @property
    def slots(self) -> int:
        """The fewest with which results never wait for a slot, unless the reader stalls."""
        return -(-(self.latency + 1) // self.spacing)

    def waits(self, track: int, starts: Indices, out: int, results: Indices) -> tuple[Wait, Wait]:
        """Event `starts[i]` of `track` starts the result that is event `results[i]` of `out`."""
        return (
            Wait(out, results, track, starts, self.latency),
            Wait(track, starts, out, results - self.slots, 1),
        )

    def schedule(self, beats: int) -> Schedule:
        """Of a layer that reads `beats` a frame, and makes one result of each `spacing` beats."""
        results = indices(beats // self.spacing)
        starts = (results + 1) * self.spacing - 1
        return Schedule((beats, len(results)), self.waits(0, starts, 1, results))


# A queue with nothing before it: it registers both directions of a handshake.
REGISTER = Pipeline(latency=1)


def turn_waits(first_track: int, parts: list[int], vectors: int) -> list[Wait]:
    """`leeboard_turns`: consecutive tracks take turns, each for its `parts` beats of a vector."""
    rounds = indices(vectors)
    waits = []
    for part, beats in enumerate(parts):
        before = (part - 1) % len(parts)
        ends = (rounds + (part > 0)) * parts[before] - 1
        waits.append(Wait(first_track + part, rounds * beats, first_track + before, ends, 1))
    return waits


def turn_places(parts: list[int], vectors: int) -> list[Indices]:
    """Where the beats of each part lie in the stream that holds them all."""
    places = indices(vectors * sum(parts)).reshape(vectors, -1)
    return [part.reshape(-1) for part in np.split(places, np.cumsum(parts)[:-1], axis=1)]
