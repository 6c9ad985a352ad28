"""What an unrolled layer computes, in which steps, and at what cost."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.parts.parameters import is_twos_complement
from leeboard.hardware.unrolled.adders import (
    AdderNetwork,
    Term,
    adder_network,
    least_depth,
    signed_digits,
)
from leeboard.hardware.unrolled.netlist import Netlist, Signal, Sum, Tally, sized
from leeboard.ops.fixed_point import Requantiser

# The delay of each kind of step, in levels of logic. A carry chain counts as one.
_ADDER, _SEARCH, _TABLE = 2, 3, 1


class Search(NamedTuple):
    """`bias` plus how many of its channel's `keys` a `compared` value's order key reaches."""

    keys: Array
    compared: Datatype
    bias: int


@dataclass(frozen=True, eq=False)
class Product:
    """A vector times `matrix`, plus `constants`. `digits` counts each column's signed digits."""

    matrix: Array
    constants: Array
    digits: Array
    _tallies: dict[tuple[int, ...], Tally] = field(default_factory=dict)

    @property
    def whole_numbers(self) -> list[list[int]]:
        return [list(map(int, row)) for row in self.matrix]

    def tally(self, logic: "Logic", count: Callable[["Product", "Logic"], Tally]) -> Tally:
        """Counted once for all the logic that has the same inputs and stages of adders."""
        key = logic.read.bits, *logic.stages[: logic.depth + 1]
        if key not in self._tallies:
            self._tallies[key] = count(self, logic)
        return self._tallies[key]


def digit_counts(numbers: Array) -> Array:
    """How many signed digits each of some whole numbers has."""
    distinct, places = np.unique(numbers, return_inverse=True)
    counts = np.array([sum(1 for _ in signed_digits(int(each))) for each in distinct])
    return np.asarray(counts[places].reshape(numbers.shape))


@dataclass(frozen=True, eq=False)
class Logic:
    """From `lanes` elements of type `read` to `channels` of type `sent`: any product, and then any
    activation, with at most `levels` of logic between two registers unless one step has more.
    """

    read: Datatype
    lanes: int
    product: Product | None
    activation: Search | Requantiser | None
    sent: Datatype
    channels: int
    levels: int

    @cached_property
    def multipliers(self) -> list[int]:
        function = self.activation
        return self.by_channel(function.multipliers if isinstance(function, Requantiser) else 1)

    def by_channel(self, values: Array | int) -> list[int]:
        return [int(each) for each in np.resize(values, self.channels)]

    @cached_property
    def _scaling_depth(self) -> int:
        return least_depth(max(len(list(signed_digits(each))) for each in self.multipliers))

    @property
    def has_sums(self) -> bool:
        return self.product is not None or not isinstance(self.activation, Search)

    def _delays(self, depth: int) -> list[int]:
        """Of each step, with adders of that depth for the product."""
        function = self.activation
        sums = [_ADDER] * (depth + self._scaling_depth + 1) if self.has_sums else []
        if isinstance(function, Search):
            key = 0 if function.compared.is_integer else _ADDER
            search = [_ADDER, *[_SEARCH] * (self.sent.bits - 1)]
            return [*sums, key, *search, _TABLE if function.bias else 0]
        if function is None:
            return sums
        return [*sums, _ADDER if function.carries or function.offset else 0, _ADDER]

    def _stages(self, depth: int) -> list[int]:
        stages, stage, used = [], 0, 0
        for delay in self._delays(depth):
            if used and delay and used + delay > self.levels:
                stage, used = stage + 1, 0
            used += delay
            stages.append(stage)
        return stages

    @cached_property
    def depth(self) -> int:
        """One more than the least lets the columns share more. It is taken if it costs no cycle."""
        least = least_depth(int(self.product.digits.max())) if self.product else 0
        return least + (least > 0 and self._stages(least + 1)[-1] == self._stages(least)[-1])

    @cached_property
    def stages(self) -> list[int]:
        """The stage of the pipeline that does each step. No search for adders is needed for it."""
        return self._stages(self.depth)

    @property
    def latency(self) -> int:
        return self.stages[-1] + 1

    @property
    def modules(self) -> list[str]:
        """The shipped modules that its Verilog may use."""
        kinds = ["shift_add", "offset"] if self.has_sums else ["offset"]
        if isinstance(self.activation, Search):
            kinds += ["order_key", "search_step"]
        elif self.activation:
            kinds += ["round", "clip"]
        return [f"leeboard_{kind}" for kind in kinds]

    def verilog(self) -> list[str]:
        """Paragraphs that drive `result` from `in0_data`, with a bit of `enable` for each stage."""
        netlist = Netlist(self.stages)
        inputs = [self._input(netlist, lane) for lane in range(self.lanes)]
        values = self._sums(netlist, inputs) if self.has_sums else inputs
        if isinstance(function := self.activation, Search):
            values = [self._search(netlist, function, *each) for each in enumerate(values)]
        elif function:
            limits = zip(self.by_channel(function.low), self.by_channel(function.high))
            values = [self._clip(netlist, function, x, *ends) for x, ends in zip(values, limits)]
        bits = self.sent.bits
        results = [
            f"assign result[{channel * bits}+:{bits}] = {value.name};"
            for channel, value in enumerate(values)
        ]
        unread = ", ".join(["enable", *(each.name for each in inputs)])
        ends = [
            f"wire [{self.latency - 1}:0] enable;",
            f"wire [{self.channels * bits - 1}:0] result;",
        ]
        return [
            "\n".join(each)
            for each in (ends, netlist.lines, [*results, f"wire unused = &{{{unread}}};"])
        ]

    def tally(self) -> Tally:
        """Of the adders of the product alone."""
        netlist = Netlist(self.stages)
        self._product(netlist, [self._input(netlist, lane) for lane in range(self.lanes)])
        return netlist.tally

    def _input(self, netlist: Netlist, lane: int) -> Signal:
        """For sums, a signed element is made unsigned by turning its sign bit over."""
        bits = self.read.bits
        flip = f" ^ {sized(1 << bits - 1, bits)}" if self.has_sums and self._is_signed else ""
        return netlist.wire(f"x{lane}", bits, f"in0_data[{lane * bits}+:{bits}]{flip}")

    @property
    def _is_signed(self) -> bool:
        return is_twos_complement(self.read)

    def _product(
        self, netlist: Netlist, inputs: list[Signal]
    ) -> tuple[list[Sum], tuple[Term | None, ...]]:
        """The nodes, and each channel's term. With no product, that is the channel's own input."""
        bits = self.read.bits
        network = AdderNetwork((), tuple(Term(lane, 0, 1) for lane in range(self.lanes)))
        if self.product:
            network = adder_network(self.product.whole_numbers, bits, self.depth)
        nodes = [Sum(signal, {lane: 1}, 2**bits - 1) for lane, signal in enumerate(inputs)]
        return netlist.sums(network, nodes), network.outputs

    def _sums(self, netlist: Netlist, inputs: list[Signal]) -> list[Signal]:
        """Each channel's sum, times any multiplier and with any addend, in two's complement."""
        bits, function = self.read.bits, self.activation
        lowest = -(1 << bits - 1) if self._is_signed else -int(self.read.is_bipolar)
        constants = [lowest] * self.channels
        if self.product:
            totals = zip(self.product.constants, zip(*self.product.whole_numbers))
            constants = [int(constant) + lowest * sum(column) for constant, column in totals]
        nodes, terms = self._product(netlist, inputs)
        addends = self.by_channel(function.addends if isinstance(function, Requantiser) else 0)
        sums = []
        for term, constant, factor, addend in zip(terms, constants, self.multipliers, addends):
            node, shift, sign = Sum(Signal("1'b0", 1, stage=self._sum_stage), {}, 0), 0, 1
            if term and factor:
                node = nodes[term.node]
                scaling = adder_network([[factor]], node.signal.bits, self._scaling_depth)
                (scaled,) = filter(None, scaling.outputs)
                node = netlist.sums(scaling, [node])[scaled.node]
                shift = term.shift + scaled.shift + self.read.is_bipolar
                sign = term.sign * scaled.sign
            sums.append(self._offset(netlist, node, shift, sign, constant * factor + addend))
        return sums

    @property
    def _sum_step(self) -> int:
        return self.depth + self._scaling_depth

    @property
    def _sum_stage(self) -> int:
        return self.stages[self._sum_step]

    def _offset(self, netlist: Netlist, node: Sum, shift: int, sign: int, constant: int) -> Signal:
        """`(sign * node << shift) + constant`. Only a requantiser needs all of its bits."""
        function = self.activation
        if isinstance(function, Requantiser):
            ends = ((sign * each << shift) + constant for each in node.limits)
            bits = max(*(max(each, ~each).bit_length() for each in ends), function.shift) + 1
        else:
            bits = (function.compared if function else self.sent).bits
        sign *= node.sign
        constant -= sign * node.offset << shift
        parameters = node.signal.bits, shift, int(sign < 0), bits, sized(constant, bits)
        return netlist.cell("offset", parameters, [node.signal], bits, self._sum_step)

    def _search(self, netlist: Netlist, search: Search, channel: int, value: Signal) -> Signal:
        """What has been found so far goes along above the key."""
        compared, levels = search.compared, self.sent.bits
        bits, kind = compared.bits, (is_twos_complement(compared), not compared.is_integer)
        state = netlist.cell("order_key", (bits, *(f"1'b{n:d}" for n in kind)), [value], bits)
        keys = sorted(map(int, search.keys[channel % len(search.keys)]))
        keys += [1 << bits] * (2**levels - 1 - len(keys))
        for level in range(levels):
            gap, kept = 2 ** (levels - level), bits * (level < levels - 1)
            table = sum(key << n * (bits + 1) for n, key in enumerate(keys[gap // 2 - 1 :: gap]))
            parameters = bits, level, kept, sized(table, bits + 1 << level)
            state = netlist.cell("search_step", parameters, [state], kept + level + 1)
        bias = levels, 0, 0, levels, sized(search.bias, levels)
        return netlist.cell("offset", bias, [state], levels)

    def _clip(
        self, netlist: Netlist, function: Requantiser, value: Signal, low: int, high: int
    ) -> Signal:
        widest = max(abs(function.offset), abs(low), abs(high) + 1).bit_length() + 1
        bits, out = max(value.bits - function.shift, widest, self.sent.bits) + 1, self.sent.bits
        rounding = function.shift, function.carries, bits, sized(function.offset, bits)
        level = netlist.cell("round", (value.bits, *rounding), [value], bits)
        return netlist.cell("clip", (bits, sized(low, bits), sized(high, bits), out), [level], out)
