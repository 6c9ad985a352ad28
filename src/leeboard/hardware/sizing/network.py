"""A design as the sizer sees it: stages with schedules, and channels that can hold a FIFO."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from leeboard.graph.frozen import FrozenNode
from leeboard.hardware.design import Design, Layer, Port
from leeboard.hardware.layers import spec_of
from leeboard.hardware.schedule import Schedule
from leeboard.hardware.sizing import MAX_DEPTH, fifo_names
from leeboard.ops.finn.plumbing import Fifo
from leeboard.support.errors import LeeboardError

# Sizing takes about 30 bytes of memory for each event.
MAX_EVENTS = 250_000_000

# The depth of each channel's FIFO. 0 is a wire, and None a FIFO that never fills. The spare words
# of each line buffer may follow.
Depths = tuple[int | None, ...]


class Track(NamedTuple):
    stage: int
    number: int


@dataclass(frozen=True)
class Stage:
    name: str
    schedule: Schedule


@dataclass(frozen=True)
class Channel:
    """`name` is the name of its FIFO, if it gets one. A missing end is the design's boundary."""

    name: str
    tensor: str
    width: int
    beats: int
    source: Track | None
    sink: Track | None


class LineBuffer(NamedTuple):
    """A stage's ring, which takes `beats` of `width` bits a frame; the rest is its `Room`."""

    stage: int
    width: int
    beats: int
    wait: int
    spare: int


@dataclass(frozen=True)
class Network:
    stages: tuple[Stage, ...]
    channels: tuple[Channel, ...]

    @cached_property
    def joints(self) -> dict[int, tuple[int, int]]:
        """The source and sink stage of each channel that has both."""
        return {
            index: (channel.source.stage, channel.sink.stage)
            for index, channel in enumerate(self.channels)
            if channel.source and channel.sink
        }

    @cached_property
    def buffers(self) -> dict[int, LineBuffer]:
        """The line buffers, by their places in `Depths`, which follow those of the channels."""
        found = [
            LineBuffer(end.stage, channel.width, channel.beats, *room)
            for channel in self.channels
            if (end := channel.sink) and (room := self.stages[end.stage].schedule.room)
        ]
        return dict(enumerate(found, len(self.channels)))

    @property
    def events(self) -> int:
        return sum(sum(stage.schedule.lengths) for stage in self.stages)

    def bits(self, depths: tuple[int, ...]) -> int:
        return sum(depth * channel.width for depth, channel in zip(depths, self.channels))

    def stages_of(self, names: Collection[str]) -> set[int]:
        """The stages with these names, and those at the ends of the channels with these names."""
        ends = [pair for index, pair in self.joints.items() if self.channels[index].name in names]
        return {n for n, stage in enumerate(self.stages) if stage.name in names}.union(*ends)

    def stage_names(self, names: Collection[str]) -> list[str]:
        return [self.stages[stage].name for stage in sorted(self.stages_of(names))]

    def ends(self, place: int) -> tuple[int, ...]:
        """The stages at the ends of a channel, or the one that holds a line buffer."""
        return self.joints.get(place) or (self.buffers[place].stage,)

    def around(self, place: int, radius: int) -> frozenset[int]:
        """The stages within `radius` channels of a channel or a line buffer."""
        arcs = [arc for a, b in self.joints.values() for arc in ((a, b), (b, a))]
        return _reachable(self.ends(place), arcs, radius)

    def cover(self, radius: int, overlap: int) -> list[frozenset[int]]:
        """Sets of stages, one of which has all that lies within `overlap` of any channel."""
        found: list[frozenset[int]] = []
        inner: set[int] = set()
        for channel, ends in self.joints.items():
            if not inner.issuperset(ends):
                inner |= self.around(channel, radius)
                found.append(self.around(channel, radius + overlap))
        return found

    def skips(self) -> Iterator[tuple[list[int], frozenset[int]]]:
        """Each run of channels from a fork to a join beside a longer way, with their stages."""
        arcs, count = list(self.joints.values()), len(self.stages)
        fan_out, fan_in = Counter(a for a, _ in arcs), Counter(b for _, b in arcs)
        leaving = {a: channel for channel, (a, _) in self.joints.items()}
        for channel, (fork, end) in self.joints.items():
            if fan_out[fork] > 1:
                run = [channel]
                while fan_in[end] == fan_out[end] == 1:
                    run.append(leaving[end])
                    end = self.joints[run[-1]][1]
                above = _reachable((end,), [(b, a) for a, b in arcs], count)
                between = above & _reachable((fork,), arcs, count)
                if len(between) > 2 * len(run):
                    yield run, between

    def shortcuts(self) -> frozenset[int]:
        """On each way into a join but the longest, the channel that carries the fewest bits.

        The other channels make a tree, so no stall can travel round a fork and a join.
        """
        entering: dict[int, list[int]] = {}
        for channel, (_, sink) in self.joints.items():
            entering.setdefault(sink, []).append(channel)
        fan_out = Counter(source for source, _ in self.joints.values())
        distances: dict[int, int] = {}
        found = set()
        for stage in range(len(self.stages)):
            ways = sorted((distances[self.joints[n][0]], n) for n in entering.get(stage, ()))
            distances[stage] = ways[-1][0] + 1 if ways else 0
            for _, channel in ways[:-1]:
                run = [channel]
                while fan_out[at := self.joints[run[-1]][0]] == len(entering.get(at, ())) == 1:
                    run += entering[at]
                found.add(min(run, key=lambda n: self.channels[n].width * self.channels[n].beats))
        return frozenset(found)

    def coupled(self, place: int, depths: Depths, stages: frozenset[int]) -> frozenset[int]:
        """Those of `stages` that can share a cycle with a FIFO or a line buffer that can fill.

        A stage holds up its readers always, and its writers only through a FIFO that can fill.
        """
        inside = {n: ends for n, ends in self.joints.items() if stages.issuperset(ends)}
        arcs = list(inside.values())
        arcs += [(b, a) for n, (a, b) in inside.items() if depths[n] is not None]
        ends, against = self.ends(place), [(b, a) for a, b in arcs]
        return _reachable(ends, arcs, len(stages)) & _reachable(ends, against, len(stages))


def with_depth(depths: Depths, channel: int, depth: int | None) -> Depths:
    return (*depths[:channel], depth, *depths[channel + 1 :])


def _reachable(starts: tuple[int, ...], arcs: list[tuple[int, int]], steps: int) -> frozenset[int]:
    targets: dict[int, list[int]] = {}
    for a, b in arcs:
        targets.setdefault(a, []).append(b)
    found = frontier = frozenset(starts)
    while frontier and steps:
        frontier = frozenset(b for a in frontier for b in targets.get(a, ())) - found
        found, steps = found | frontier, steps - 1
    return found


def require_few_enough(events: int) -> None:
    if events > MAX_EVENTS:
        raise LeeboardError(
            f"the design has {events:,} events a frame or more, too many to size its FIFOs",
            "fold it for a higher frame rate, so that it has fewer and wider beats",
        )


def read_network(design: Design) -> Network:
    """A channel for each link. A FIFO that the design has already is a stage like any other."""
    design.require_wired()
    # Before the schedules are made, which hold each beat of each port.
    require_few_enough(sum(s.beats for each in design.layers for _, s in each.reads + each.writes))
    for layer in design.layers:
        if isinstance(layer.op, Fifo) and layer.op.depth < 1:
            raise LeeboardError(
                f"{layer.name} has depth {layer.op.depth}",
                "run the pass RemoveFIFO, and size again",
            )
    numbers = {layer: number for number, layer in enumerate(design.layers)}

    def track(port: Port | None, is_output: bool) -> Track | None:
        if port is None:
            return None
        inputs_before = len(port.layer.op.in_streams) if is_output else 0
        return Track(numbers[port.layer], inputs_before + port.number)

    return Network(
        tuple(Stage(layer.name, spec_of(layer).schedule()) for layer in design.layers),
        tuple(
            Channel(
                name,
                link.tensor,
                link.stream.width,
                link.stream.beats,
                track(link.source, is_output=True),
                track(link.sink, is_output=False),
            )
            for name, link in zip(fifo_names(layer.name for layer in design.layers), design.links)
        ),
    )


class FifoWait(NamedTuple):
    """Event k of `track` (0 writes, 1 reads) is `delay` after event k - `shift` of `source`."""

    number: int
    track: int
    source: int
    shift: int
    delay: int


@cache
def fifo_waits(depth: int | None) -> tuple[FifoWait, ...]:
    """The FIFO layer's own schedule, which is alike for every beat, read off a frame of one."""
    if depth is None:
        return tuple(wait for wait in fifo_waits(MAX_DEPTH) if wait.track == 1)
    attrs = {"depth": depth, "folded_shape": (1, 1), "dataType": "BINARY"}
    node = FrozenNode("StreamingFIFO_rtl", ("in",), ("out",), attrs)
    schedule = spec_of(Layer("fifo", node, Fifo(node), {})).schedule()
    return tuple(
        FifoWait(number, wait.track, wait.source, -int(wait.after[0]), wait.delay)
        for number, wait in enumerate(schedule.waits)
    )
