"""Choosing a design's FIFO depths: the entry to the sizer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

from leeboard.hardware.design import Design
from leeboard.hardware.sizing import check_depth
from leeboard.hardware.sizing.cycles import Cycle, Pace
from leeboard.hardware.sizing.depth_search import least_depth
from leeboard.hardware.sizing.marked_graph import MarkedGraph
from leeboard.hardware.sizing.network import Depths, Network, read_network, with_depth
from leeboard.hardware.sizing.peak_fill import size_by_fill
from leeboard.hardware.sizing.simulator import best_pace, find_pace
from leeboard.hardware.sizing.sizer import Sized, minimise
from leeboard.hardware.sizing.tables import Tables
from leeboard.support.errors import LeeboardError, suggest

# The points of the trade-off curve, as multiples of the best period. No design that is free of
# deadlock is as slow as the last.
_SLOWDOWNS = (1.01, 1.02, 1.05, 1.1, 1.25, 1.5, 2, 4, math.inf)
_SLOWEST = 2**34
# In events a frame. The shortcuts of a larger design get their peak fill.
_MOST_SEARCHED = 40_000_000


@dataclass(frozen=True)
class TradeOff:
    period: Fraction
    bits: int
    depths: tuple[int, ...]


@dataclass(frozen=True)
class Shortfall:
    """With its given depth a channel slows the design to `pace`; with `needs` it would not."""

    channel: int
    needs: int
    pace: Pace


@dataclass(frozen=True)
class Plan:
    """`depths` are the sizer's (`minimal`) with the user's (`given`) over them, by channel.

    `pace` is theirs, and `best` the slowest stage's. `tables` have the sizer's line buffers.
    """

    tables: Tables
    depths: tuple[int, ...]
    pace: Pace
    best: Pace
    minimal: Sized
    given: Mapping[int, int]
    shortfalls: tuple[Shortfall, ...]
    tradeoff: tuple[TradeOff, ...]

    @property
    def network(self) -> Network:
        return self.tables.network

    @property
    def is_minimal(self) -> bool:
        return self.depths == self.minimal.depths and self.minimal.binding is not None

    @property
    def binding(self) -> Mapping[int, Cycle]:
        """For each FIFO, what forbids one slot less, if the depths are minimal."""
        return (self.minimal.binding or {}) if self.is_minimal else {}

    @property
    def spare_words(self) -> dict[str, int]:
        """The words beyond a window's span in each line buffer, by the tensor that it sends."""
        sent = {c.source.stage: c.tensor for c in self.network.channels if c.source}
        buffers = self.network.buffers.values()
        return {sent[each.stage]: spare for each, spare in zip(buffers, self.minimal.spares)}

    @property
    def depths_by_tensor(self) -> dict[str, int]:
        return {c.tensor: depth for c, depth in zip(self.network.channels, self.depths) if depth}


def plan_fifos(
    design: Design,
    given: Mapping[str, int] | None = None,
    *,
    target_cycles: float | None = None,
    tradeoff: bool = False,
    exhaustive: bool = False,
) -> Plan:
    """The least depths for the slowest layer's period, or for `target_cycles` if that is longer.

    `given` names a link by its FIFO or by its tensor. Those depths are kept, and move no other.
    Only with `exhaustive` are the shortcuts of a very large design searched.
    """
    network = read_network(design)
    chosen = _by_channel(network, given or {})
    tables = Tables(network)
    pace = best = best_pace(tables)
    if best.period is None:
        assert best.cycle is not None
        raise LeeboardError(
            f"{best.cycle.layers[0]} waits for itself, so no FIFO depths can make the design run",
            "check the layer's attributes",
        )
    is_quick = not exhaustive and network.events > _MOST_SEARCHED and bool(network.shortcuts())
    size = partial(size_by_fill if is_quick else minimise, tables)
    fastest = minimal = size(best.period)
    if target_cycles is not None and _whole(target_cycles) > best.period:
        minimal = size(_whole(target_cycles), fastest.depths + fastest.spares)
    curve = _curve(size, tables, fastest, best) if tradeoff else ()
    tables = tables.with_spares(minimal.spares)
    depths = tuple(chosen.get(channel, depth) for channel, depth in enumerate(minimal.depths))
    if (depths, minimal.spares) != (fastest.depths, fastest.spares):
        pace = find_pace(tables, depths, best)
    shortfalls = () if pace.keeps(minimal.limit) else _shortfalls(tables, minimal, depths, best)
    return Plan(tables, depths, pace, best, minimal, chosen, shortfalls, curve)


def _whole(cycles: float) -> Fraction:
    """Rounded down, but not for an error in the last bit of a frame rate."""
    return Fraction(math.floor(min(cycles * (1 + 1e-12), _SLOWEST)))


def _by_channel(network: Network, given: Mapping[str, int]) -> dict[int, int]:
    numbers = {channel.name: number for number, channel in enumerate(network.channels)}
    numbers |= {c.tensor: n for n, c in enumerate(network.channels) if c.tensor not in numbers}
    chosen: dict[int, int] = {}
    for name, depth in given.items():
        if name not in numbers:
            raise LeeboardError(
                f"a depth is given for {name!r}, but the design has no such FIFO or link",
                f"{suggest(name, numbers)} (report/fifo_sizing.json lists them under `links`)",
            )
        check_depth(name, depth)
        if chosen.setdefault(numbers[name], depth) != depth:
            channel = network.channels[numbers[name]]
            raise LeeboardError(
                f"{channel.name} and {channel.tensor} are one link, but are given two depths",
                "keep one of the two",
            )
    return chosen


def _shortfalls(
    tables: Tables, minimal: Sized, depths: tuple[int, ...], best: Pace
) -> tuple[Shortfall, ...]:
    """The given depths that make the design slower than the sizer's.

    Each shallower FIFO is tried on a design that keeps the limit, and stays if it still does.
    That design starts with all the deeper ones, which may make up for a shallower one.
    """
    sound: Depths = tuple(map(max, depths, minimal.depths))
    shortfalls = []
    for channel in [n for n, depth in enumerate(depths) if depth < minimal.depths[n]]:
        trial = with_depth(sound, channel, depths[channel])
        pace = find_pace(tables, trial, best)
        if pace.keeps(minimal.limit):
            sound = trial
            continue
        refuse = partial(_refuse, tables, minimal.limit, sound, channel)
        needs = least_depth(refuse, minimal.limit, depths[channel] + 1, minimal.depths[channel])
        shortfalls.append(Shortfall(channel, needs, pace))
    return tuple(shortfalls)


def _refuse(
    tables: Tables, limit: Fraction, depths: Depths, channel: int, depth: int
) -> Cycle | None:
    return MarkedGraph(tables, with_depth(depths, channel, depth)).refusal(limit)


def _curve(
    size: Callable[[Fraction, Depths], Sized], tables: Tables, fastest: Sized, best: Pace
) -> tuple[TradeOff, ...]:
    """From the fastest point to the smallest; none is both slower and larger than another."""
    network = tables.network
    points = {fastest.depths: fastest.limit}
    for limit in sorted({_whole(slowdown * float(fastest.limit)) for slowdown in _SLOWDOWNS}):
        found = size(max(limit, fastest.limit), fastest.depths + fastest.spares)
        depths, sized = found.depths, tables.with_spares(found.spares)
        if depths not in points and (period := find_pace(sized, depths, best).period):
            points[depths] = period
        if not any(depths):
            break
    curve: list[TradeOff] = []
    for period, bits, depths in sorted((p, network.bits(d), d) for d, p in points.items()):
        if not curve or bits < curve[-1].bits:
            curve.append(TradeOff(period, bits, depths))
    return tuple(curve)
