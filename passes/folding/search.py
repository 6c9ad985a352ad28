"""Every way to fold a design, and the cheapest of them at a given number of cycles a frame.

Each layer has two variables, the lanes that it reads and the lanes that it writes. A layer's cost
ties its own two together, and a width converter's cost ties those at the ends of a link.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Design, Layer
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.unrolled import CHAINED, LOGIC_LEVELS
from leeboard.hardware.layers.width_converter import converter_cost
from leeboard.hardware.resources import REPORT_KEYS, Resources
from leeboard.ops.finn.matrix import VVAU
from leeboard.passes.folding.elimination import Factor, Table, minimise
from leeboard.passes.folding.kinds import PARALLEL, AttrsByNode
from leeboard.passes.folding.options import Option, layer_options
from leeboard.support.errors import LeeboardError

# Of two foldings that cost the same, the narrower needs the smaller FIFOs.
_PRICE_OF_A_LANE = 1e-4
# In units of the dearest resource: more than any design costs, so only a frame rate outweighs it.
_PRICE_OF_TOO_WIDE = 1e6
_COUNTED = len(REPORT_KEYS)


@dataclass(frozen=True)
class Folding:
    """An option for each layer, and their cost with the width converters between them."""

    options: Mapping[Layer, Option]
    cost: Resources

    @property
    def attrs(self) -> AttrsByNode:
        attrs = {layer.node.name: option.attrs for layer, option in self.options.items()}
        return attrs | {name: {**attrs[name], CHAINED: 1} for name in self._chained()}

    def _chained(self) -> Iterator[str]:
        """The unrolled layers that feed another directly, and so need no queue.

        A `ready` passes back through each in a level of logic, so a long chain keeps a few queues.
        """
        # For each tensor that an unrolled layer reads, its lanes and the levels of its `ready`.
        readers: dict[str, tuple[int, int]] = {}
        for layer, option in reversed(list(self.options.items())):
            if LOGIC_LEVELS in option.attrs:
                lanes, levels = readers.get(layer.node.outputs[0], (0, 0))
                is_chained = lanes == option.lanes[1] and levels + 2 < int(
                    option.attrs[LOGIC_LEVELS]
                )
                readers[layer.reads[0][0]] = option.lanes[0], (levels + 1) * is_chained
                if is_chained:
                    yield layer.node.name

    @property
    def cycles(self) -> int:
        return max(option.cycles for option in self.options.values())

    @property
    def too_wide(self) -> int:
        return sum(option.too_wide for option in self.options.values())


class Menu:
    """A layer's options, arranged by the lanes and the order at its two ends."""

    def __init__(self, options: Sequence[Option]) -> None:
        self.options = options
        self.cycles = np.array([option.cycles for option in options])
        self._costs = np.array([option.cost[:_COUNTED] for option in options], dtype=float)
        self._too_wide = np.array([option.too_wide for option in options])
        self._lanes = np.array([option.lanes for option in options])
        self._several_taps = np.array([option.several_taps for option in options])
        self._fewest_by_tap = min((o.cycles for o in options if not o.several_taps), default=np.inf)
        reads, writes = zip(*(zip(option.lanes, option.orders) for option in options))
        self.reads, self.writes = sorted(set(reads)), sorted(set(writes))
        self._cells = _places(reads, self.reads), _places(writes, self.writes)

    def table(self, cycles: int, prices: Table) -> Table:
        table = np.full((len(self.reads), len(self.writes)), np.inf)
        np.minimum.at(table, self._cells, self._priced(cycles, prices))
        return table

    def cheapest(self, row: int, column: int, cycles: int, prices: Table) -> Option:
        here = (self._cells[0] == row) & (self._cells[1] == column)
        return self.options[int(np.where(here, self._priced(cycles, prices), np.inf).argmin())]

    def _priced(self, cycles: int, prices: Table) -> Table:
        costs = self._costs @ prices + _PRICE_OF_A_LANE * self._lanes.sum(axis=1)
        costs += _PRICE_OF_TOO_WIDE * prices.max() * self._too_wide
        is_offered = ~self._several_taps | (cycles < self._fewest_by_tap)
        return np.where((self.cycles <= cycles) & is_offered, costs, np.inf)


def _places(ends: Sequence[tuple[int, int]], among: list[tuple[int, int]]) -> Array:
    numbers = {end: number for number, end in enumerate(among)}
    return np.array([numbers[end] for end in ends])


class Search:
    """Only a `repriced` search is exact at other prices than the usual ones. One `by_tap`
    leaves out whatever takes several taps a cycle.
    """

    def __init__(
        self,
        design: Design,
        fixed: AttrsByNode,
        device: Device,
        *,
        repriced: bool = False,
        by_tap: bool = False,
    ) -> None:
        self.design, self.device, self.by_tap = design, device, by_tap
        self.fixed = _with_windows_joined(design, fixed)
        self.menus = {}
        for layer in design.layers:
            options = layer_options(design, layer, self.fixed[layer], device, repriced=repriced)
            self.menus[layer] = Menu([o for o in options if not (by_tap and o.several_taps)])
        self._numbers = {layer: 2 * index for index, layer in enumerate(design.layers)}

    @cached_property
    def limiting_layer(self) -> Layer:
        """The layer that is slowest when each is as fast as it can be."""
        return max(self.design.layers, key=self.fewest_cycles)

    def fewest_cycles(self, layer: Layer) -> int:
        return int(self.menus[layer].cycles.min())

    @cached_property
    def periods(self) -> list[int]:
        """The cycles a frame that some folding may have, fastest first."""
        every = np.unique(np.concatenate([menu.cycles for menu in self.menus.values()]))
        return [int(each) for each in every[every >= self.fewest_cycles(self.limiting_layer)]]

    @cached_property
    def fastest_for_vitis(self) -> int:
        """The first of `periods` at which no more parts are too wide for Vitis than must be."""
        least = self.cheapest(self.periods[-1]).too_wide
        first = bisect_left(self.periods, True, key=lambda p: self.cheapest(p).too_wide <= least)
        return self.periods[first]

    def cheapest(self, cycles: int, prices: Sequence[float] = ()) -> Folding:
        """The cheapest folding among those with the fewest parts that are too wide for Vitis.

        `cycles` is at least the first of `periods`.
        """
        priced = np.array(prices or self.device.prices)
        factors = [
            Factor((number, number + 1), self.menus[layer].table(cycles, priced))
            for layer, number in self._numbers.items()
        ]
        factors += [Factor(ends, costs @ priced + bar) for ends, costs, bar in self._converters]
        values = minimise(factors)
        options = {
            layer: self.menus[layer].cheapest(values[number], values[number + 1], cycles, priced)
            for layer, number in self._numbers.items()
        }
        costs = [option.cost for option in options.values()]
        for link in self.design.inner_links:
            lanes = options[link.source.layer].lanes[1], options[link.sink.layer].lanes[0]
            costs.append(converter_cost(self.device, link.stream.datatype.bits, *lanes))
        return Folding(options, sum(costs, Resources()))

    def replacements(self, folding: Folding) -> list[tuple[Layer, Option]]:
        """The options that differ from the chosen ones only in where things are placed."""
        return [
            (layer, option)
            for layer, chosen in folding.options.items()
            for option in self.menus[layer].options
            if (option.lanes, option.orders) == (chosen.lanes, chosen.orders)
            and option is not chosen
        ]

    @cached_property
    def _converters(self) -> list[tuple[tuple[int, int], Table, Table]]:
        """For each link its variables, each converter's resources, and infinity where none fits."""
        converters = []
        for link in self.design.inner_links:
            source, sink = link.source.layer, link.sink.layer
            sent, received = self.menus[source].writes, self.menus[sink].reads
            cost = partial(converter_cost, self.device, link.stream.datatype.bits)
            costs = np.array([[cost(a, b) for b, _ in received] for a, _ in sent], float)
            barred = np.array([[a != b for _, b in received] for _, a in sent])
            barred &= link.stream.taps > 1
            ends = self._numbers[source] + 1, self._numbers[sink]
            converters.append((ends, costs[..., :_COUNTED], np.where(barred, np.inf, 0)))
        return converters


def _with_windows_joined(design: Design, fixed: AttrsByNode) -> dict[Layer, dict[str, int | str]]:
    """Fixing either a depthwise window or its reader fixes the other."""
    attrs = {layer: dict(fixed.get(layer.node.name, {})) for layer in design.layers}
    for layer, given in attrs.items():
        if isinstance(layer.op, VVAU) and "PE" in given:
            given.setdefault("SIMD", 1)
    for link in design.inner_links:
        window, reader = link.source.layer, link.sink.layer
        lanes = {attrs[window].get("SIMD"), attrs[reader].get("PE")} - {None}
        if link.stream.taps == 1 or not lanes:
            continue
        if len(lanes) > 1:
            raise LeeboardError(
                f"SIMD of the depthwise window {window.name} differs from PE of {reader.name}",
                "give the two the same value",
            )
        if isinstance(reader.op, VVAU):
            if not attrs[window].get(PARALLEL):
                attrs[reader].setdefault("SIMD", 1)
            if attrs[reader].get("SIMD", 1) != 1:
                attrs[window].setdefault(PARALLEL, 1)
        attrs[window]["SIMD"] = attrs[reader]["PE"] = int(lanes.pop() or 1)
    return attrs
