"""What a simulation finds: a schedule that repeats, or a cycle of waits that forbids one."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from leeboard.hardware.schedule import Indices
from leeboard.hardware.sizing.network import Network, fifo_waits


class WaitName(NamedTuple):
    """A wait, by its layer and its place in that layer's schedule."""

    layer: str
    number: int


@dataclass(frozen=True, eq=False)
class Cycle:
    """An event that waits, through others, for itself `frames` frames earlier, `delay` cycles on.

    The cycle is followed back in time. At hop i, `waits[hops[i]]` holds up event `events[i]` of
    its track; from the event that it names, the cycle runs back along that track to the next hop.
    """

    waits: tuple[WaitName, ...]
    hops: Indices
    events: Indices
    delay: int
    frames: int

    @property
    def period(self) -> Fraction | None:
        """The fewest cycles a frame that it allows; None for a deadlock."""
        return Fraction(self.delay, self.frames) if self.frames else None

    @property
    def layers(self) -> list[str]:
        return list(dict.fromkeys(wait.layer for wait in self.waits))

    def stalls(self, network: Network) -> dict[int, int]:
        """How often it has a write that waits for the reader, by channel: FIFOs and wires.

        Its waits for room in line buffers are counted too.
        """
        rooms = {wait.number for wait in fifo_waits(1) if wait.track == 0}
        count = len(self.waits)
        steps = np.bincount(self.hops * count + np.roll(self.hops, -1))
        found: Counter[str | tuple[str, str]] = Counter()
        for step in np.flatnonzero(steps).tolist():
            wait, following = self.waits[step // count], self.waits[step % count]
            found[wait.layer, following.layer] += int(steps[step])
            if wait.number in rooms:
                found[wait.layer] += int(steps[step])
        names = [stage.name for stage in network.stages]
        uses = dict(zip(self.waits, np.bincount(self.hops).tolist()))
        buffers = {n: WaitName(names[b.stage], b.wait) for n, b in network.buffers.items()}
        return {n: uses[wait] for n, wait in buffers.items() if wait in uses} | {
            n: stalls
            for n, (source, sink) in network.joints.items()
            if (stalls := found[network.channels[n].name] + found[names[source], names[sink]])
        }


@dataclass(frozen=True)
class Pace:
    """The steady state's cycles a frame (None for a deadlock), and the cycle that sets them.

    There is no cycle where a track with an event in every clock cycle sets them.
    """

    period: Fraction | None
    cycle: Cycle | None

    def keeps(self, limit: Fraction) -> bool:
        return self.period is not None and self.period <= limit


def plain_number(period: Fraction) -> int | float:
    """For reports. A period is a fraction where the slowest cycle spans several frames."""
    return period.numerator if period.denominator == 1 else float(period)
