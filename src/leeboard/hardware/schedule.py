"""When a layer's Verilog reads and writes: its part of the design's timed marked graph.

A *track* is a sequence of events that repeats every frame. The first tracks are the layer's
input ports, then come its output ports (an event is a handshake), then any inner tracks. An event
happens in the first cycle that all its constraints allow:

- one cycle after the previous event of its track, across frames too;
- `delay` cycles after the event that each `Wait` on its track names;
- and, on a port, when the other end of the link allows it too.

All events are at cycle 0 or later, and a wait for an event before the first frame is void.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Indices = npt.NDArray[np.int64]


def indices(count: int) -> Indices:
    return np.arange(count, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Wait:
    """Event `events[i]` of `track` is at least `delay` cycles after event `after[i]` of `source`.

    `events` rises, and lies within one frame. `after` counts from the start of the same frame, so
    a negative entry is in an earlier frame; none is in a later one. A delay may be 0 where a signal
    passes through without a register, but the waits within one frame form no cycle (a FIFO of
    depth 0, which is a wire, is the one exception).
    """

    track: int
    events: Indices
    source: int
    after: Indices
    delay: int


class Room(NamedTuple):
    """Wait number `wait` is for room in a line buffer, which has `spare` words beyond a span.

    With one word less, each of that wait's entries holds up the event before its present one.
    """

    wait: int
    spare: int


@dataclass(frozen=True, eq=False)
class Schedule:
    """`lengths` gives the events a frame on each track."""

    lengths: tuple[int, ...]
    waits: tuple[Wait, ...]
    room: Room | None = None
