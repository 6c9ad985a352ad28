"""Reading an unrolled layer's constants back from the text of its Verilog.

Each adder's value is worked out as a linear function of the inputs, with a check that it fits its
wire. What follows the sums is read from the parameters of its modules.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from leeboard.build_steps.verify.memories import LayerFiles, Staircase, UnreadableError, order_keys
from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Layer
from leeboard.ops.fixed_point import Requantiser

_INPUT = re.compile(r"wire \[\d+:0\] (\w+) = in0_data\[(\d+)\+:(\d+)\](?: \^ \d+'h(\w+))?;")
_CELL = re.compile(
    r"wire \[(\d+):0\] (\w+);  \w*?_(shift_add|offset|order_key|search_step|round|clip) "
    r"#\(([^)]*)\) \w+ \(([^)]*), \2\);"
)
_REGISTER = re.compile(
    r"reg  \[(\d+):0\] (\w+);  always @\(posedge clk\) if \(enable\[\d+\]\) \2 <= (\w+);"
)
_RESULT = re.compile(r"assign result\[(\d+)\+:(\d+)\] = (\w+);")


class Linear(NamedTuple):
    """`constant` plus `factors` times the inputs, each counted up from its lowest code."""

    factors: dict[int, int]
    constant: int

    def plus(self, other: "Linear", scale: int) -> "Linear":
        factors = dict(self.factors)
        for lane, factor in other.factors.items():
            factors[lane] = factors.get(lane, 0) + scale * factor
        return Linear(factors, self.constant + scale * other.constant)

    def limits(self, most: int) -> tuple[int, int]:
        low = sum(factor for factor in self.factors.values() if factor < 0)
        high = sum(factor for factor in self.factors.values() if factor > 0)
        return self.constant + low * most, self.constant + high * most


class _Signal(NamedTuple):
    """`linear` is what the last sum before it holds, and `later` the cells since, with their
    parameters. Until there is one, `linear` is the signal's own value.
    """

    bits: int
    linear: Linear
    later: tuple[tuple[str, list[int]], ...] = ()


class RtlLogic(LayerFiles):
    """What the Verilog of an unrolled layer computes in each channel."""

    def __init__(self, folder: Path, layer: Layer, prefix: str | None = None) -> None:
        super().__init__(folder, layer, prefix)
        self._read, self._sent = layer.op.in_streams[0], layer.op.out_streams[0]
        self._most = 2**self._read.datatype.bits - 1
        self._channels: list[_Signal] = []

    def parse(self) -> None:
        text = self.content(f"{self._prefix}{self._name}.v").decode(errors="replace")
        signals, results = {"1'b0": _Signal(1, Linear({}, 0))}, {}
        try:
            for line in map(str.strip, text.splitlines()):
                if match := _CELL.fullmatch(line):
                    top, name, kind, settings, ports = match.groups()
                    inputs = [signals[port] for port in ports.split(", ")]
                    numbers = [_number(each) for each in settings.split(", ")]
                    signals[name] = self._cell(name, kind, numbers, inputs, int(top) + 1)
                elif match := _REGISTER.fullmatch(line):
                    signals[match[2]] = signals[match[3]]
                    _require(signals[match[2]].bits == int(match[1]) + 1, match[2])
                elif match := _INPUT.fullmatch(line):
                    signals[match[1]] = self._input(*match.groups("0"))
                elif match := _RESULT.fullmatch(line):
                    results[int(match[1]), int(match[2])] = signals[match[3]]
            bits = self._sent.datatype.bits
            self._channels = [results[at, bits] for at in range(0, self._sent.width, bits)]
        except (LookupError, ValueError) as error:
            raise UnreadableError("a signal or a parameter of its logic is missing") from error

    def _input(self, name: str, first: str, bits: str, flipped: str) -> _Signal:
        """A signed code is counted from its lowest once its top bit is turned over."""
        element = self._read.datatype
        lane, rest = divmod(int(first), element.bits)
        is_signed = element.is_integer and element.signed and not element.is_bipolar
        _require(not rest and int(bits) == element.bits, name)
        if int(flipped, 16) == is_signed << element.bits - 1:
            return _Signal(element.bits, Linear({lane: 1}, 0))
        _require(flipped == "0", name)
        return _Signal(element.bits, Linear({lane: 1}, 0), (("code", []),))

    def _cell(
        self, name: str, kind: str, numbers: list[int], inputs: list[_Signal], bits: int
    ) -> _Signal:
        first = inputs[0]
        if kind == "shift_add":
            low_bits, high_bits, shift, negated, width = numbers
            low, high = inputs
            _require((low_bits, high_bits, width) == (low.bits, high.bits, bits), name)
            _require(not (low.later or high.later) and negated <= 2, name)
            start = (0, 2**low_bits - 1 + 2**shift, 2 ** (high_bits + shift))[negated]
            total = Linear({}, start).plus(low.linear, -1 if negated == 1 else 1)
            total = total.plus(high.linear, (-1 if negated == 2 else 1) << shift)
            least, most = total.limits(self._most)
            _require(least >= 0 and most < 2**bits, name)
            return _Signal(bits, total)
        _require(numbers[0] + (numbers[1] if kind == "search_step" else 0) == first.bits, name)
        if kind != "offset" or first.later:
            return _Signal(bits, first.linear, (*first.later, (kind, numbers)))
        _, shift, negated, width, constant = numbers
        _require(width == bits, name)
        total = Linear({}, constant).plus(first.linear, (-1 if negated else 1) << shift)
        return _Signal(bits, total, (("sum", [bits]),))

    def picks(self) -> Iterator[str]:
        """Where a channel that has no sum does not read its own input."""
        for number, channel in enumerate(self._channels):
            if channel.linear != Linear({number: 1}, 0):
                yield f"channel {number} does not read input {number}"

    def differences(self, sums: Sequence[Linear], bits: int) -> Iterator[str]:
        """From the sums that it should have, in so many bits, before any multiplier and addend."""
        for number, (channel, wanted) in enumerate(zip(self._channels, sums)):
            found, scale, modulus = channel.linear, 1, 2**bits
            if self.requantises:
                scale, modulus = self._multiplier(channel, wanted), 0
                found = found._replace(constant=scale * wanted.constant)
            elif channel.later[:1] != (("sum", [bits]),):
                yield f"the sum of channel {number} does not have {bits} bits"
            rest = found.plus(wanted, -scale)
            for term, error in (*sorted(rest.factors.items()), (None, rest.constant)):
                if error % modulus if modulus else error:
                    what = "the constant" if term is None else f"the factor of input {term}"
                    yield f"in the sum of channel {number}, {what} is off by {error}"

    @property
    def requantises(self) -> bool:
        return any(kind == "round" for kind, _ in self._channels[0].later)

    @staticmethod
    def _multiplier(channel: _Signal, wanted: Linear, otherwise: int = 0) -> int:
        terms = ((lane, factor) for lane, factor in wanted.factors.items() if factor)
        return next((channel.linear.factors.get(n, 0) // each for n, each in terms), otherwise)

    def requantiser(self, sums: Sequence[Linear], multipliers: Array | int = 0) -> Requantiser:
        """A constant sum shows no multiplier, and is taken to have that of `multipliers`."""
        rows, shared = [], set()
        given = np.resize(multipliers, len(sums))
        for number, (channel, wanted) in enumerate(zip(self._channels, sums)):
            (bits,), (_, shift, carries, width, bias), (_, low, high, _) = self._settings(
                number, ["sum", "round", "clip"]
            )
            exact = channel.linear._replace(constant=_signed(channel.linear.constant, bits))
            least, most = exact.limits(self._most)
            _require(-(2 ** (bits - 1)) <= least and most < 2 ** (bits - 1), f"channel {number}")
            factor = self._multiplier(channel, wanted, int(given[number]))
            addend = exact.constant - factor * wanted.constant
            rows.append((factor, addend, _signed(low, width), _signed(high, width)))
            shared.add((shift, carries, _signed(bias, width)))
        _require(len(shared) == 1, "the rounding")
        factors, addends, lows, highs = np.array(rows, dtype=object).T
        shift, carries, bias = shared.pop()
        return Requantiser(
            factors, addends, shift, carries, bias, *np.array([lows, highs], np.int64)
        )

    def activation(self, sums: Sequence[Linear], compared: Datatype) -> Staircase:
        """A constant sum takes only one value."""
        only = {n: each.constant for n, each in enumerate(sums) if not any(each.factors.values())}
        if self.requantises:
            return Staircase(len(sums), self.requantiser(sums), only)

        def levels(values: Array) -> Array:
            keys = order_keys(values, compared).astype(np.int64)
            return np.stack([self._search(n, each, compared) for n, each in enumerate(keys.T)], -1)

        return Staircase(len(sums), levels, only)

    def _search(self, channel: int, keys: Array, compared: Datatype) -> Array:
        sent, bits = self._sent.datatype, compared.bits
        kinds = ["order_key", *["search_step"] * sent.bits, "offset"]
        order, *steps, (_, shift, negated, _, bias) = self._settings(channel, kinds)
        is_signed = compared.is_integer and compared.signed and not compared.is_bipolar
        _require(order == [bits, is_signed, not compared.is_integer], f"channel {channel}")
        _require(not (shift or negated), f"channel {channel}")
        found = np.zeros(keys.shape, np.int64)
        for level, (*_, table) in enumerate(steps):
            entries = [table >> n * (bits + 1) & 2 ** (bits + 1) - 1 for n in range(2**level)]
            found = 2 * found + (keys >= np.array(entries)[found])
        codes = (found + bias) % 2**sent.bits
        if sent.is_bipolar:
            return np.asarray(2 * codes - 1)
        return np.asarray(codes - (codes >> sent.bits - 1 << sent.bits) * sent.signed)

    def _settings(self, channel: int, kinds: list[str]) -> list[list[int]]:
        """The parameters of the last cells of a channel, which must be of these kinds."""
        cells = self._channels[channel].later[-len(kinds) :]
        _require([kind for kind, _ in cells] == kinds, f"channel {channel}")
        return [numbers for _, numbers in cells]


def expected_sums(layer: Layer, matrix: Array | None, counts_matches: bool) -> list[Linear]:
    """Of the products with a matrix or, without one, of the inputs themselves."""
    stream = layer.op.in_streams[0]
    element = stream.datatype
    step = 2 if element.is_bipolar else 1
    lowest = -1 if element.is_bipolar else -(element.signed << element.bits - 1)
    if matrix is None:
        return [Linear({lane: step}, lowest) for lane in range(stream.lanes)]
    columns = [list(map(int, column)) for column in matrix.T]
    if counts_matches:
        signs = [[1 if weight > 0 else -1 for weight in column] for column in columns]
        return [Linear(dict(enumerate(each)), each.count(-1)) for each in signs]
    return [
        Linear({lane: step * weight for lane, weight in enumerate(column)}, lowest * sum(column))
        for column in columns
    ]


def _require(holds: bool, name: str) -> None:
    if not holds:
        raise UnreadableError(f"{name} does not have the width or the form that its values need")


def _number(literal: str) -> int:
    _, mark, digits = literal.partition("'")
    return int(digits[1:], 16) if mark else int(literal)


def _signed(code: int, bits: int) -> int:
    return (code + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
