"""Decoding a layer's generated `.inc` and `.mem` files, by the parameters in its source."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Layer
from leeboard.ops.fixed_point import Requantiser

_DIGITS = np.full(256, 255, np.uint8)
_DIGITS[list(b"0123456789abcdef")] = range(16)
_FLOAT_SIGN = 1 << 31


class UnreadableError(Exception):
    """The file that was last read is missing, or has another size or form than its layer needs."""


class Staircase(NamedTuple):
    """An activation as the hardware has it. `levels` takes values whose channels come last.

    `only` gives the one value of each channel whose input is constant.
    """

    channels: int
    levels: Callable[[Array], Array]
    only: Mapping[int, int] = MappingProxyType({})


class LayerFiles:
    """The files of one layer. `read` lists those that were read, by their path in `folder`."""

    def __init__(self, folder: Path, layer: Layer, prefix: str | None = None) -> None:
        self._folder, self._name, self._lanes = folder, layer.name, layer.op.pe
        self._prefix = f"{prefix}_" if prefix else ""
        self.read: list[str] = []

    def content(self, name: str) -> bytes:
        self.read.append(name)
        try:
            return (self._folder / name).read_bytes()
        except OSError as error:
            raise UnreadableError(f"it cannot be read: {error.strerror}") from error


class Memories(LayerFiles, ABC):
    """A layer's memory files."""

    @abstractmethod
    def weights(self, datatype: Datatype, rows: int, lanes: int) -> Array: ...

    @abstractmethod
    def requantiser(self) -> Requantiser: ...

    @abstractmethod
    def _search(self, compared: Datatype) -> Staircase:
        """The count of thresholds that a value reaches."""

    @cached_property
    @abstractmethod
    def _settings(self) -> dict[str, int]:
        """The numbers that the layer's source gives its kernel or its module."""

    def activation(self, compared: Datatype, result: Datatype) -> Staircase:
        if "SHIFT" in self._settings:
            function = self.requantiser()
            return Staircase(len(function.low), function)
        (channels, count, _), bias = self._search(compared), self._setting("BIAS")

        def levels(values: Array) -> Array:
            codes = (count(values) + bias) % (1 << result.bits)
            return _values(codes, result.bits, result.signed, result.is_bipolar)

        return Staircase(channels, levels)

    def _setting(self, name: str) -> int:
        if name not in self._settings:
            raise UnreadableError(f"the layer's source does not set {name}")
        return self._settings[name]

    def _source(self, name: str) -> str:
        text = self.content(name).decode(errors="replace")
        self.read.pop()
        return text

    def _requantiser(
        self, rom: Callable[[str, int, int], Array], bits: list[int], signed: bool, parts: int
    ) -> Requantiser:
        """`rom` gives a memory's codes, so many to a lane. An addend is `parts` of them."""
        multipliers, low, high = (
            _values(rom(name, size, 1), size, is_signed).ravel()
            for name, size, is_signed in (
                ("multipliers", bits[0], True),
                ("lows", bits[2], signed),
                ("highs", bits[2], signed),
            )
        )
        *lower, top = rom("addends", bits[1], parts).reshape(-1, parts).T
        addends = _values(top, bits[1], signed=True)
        for codes in reversed(lower):
            addends = (addends.astype(object) << bits[1]) + codes.view(np.uint64).astype(object)
        shift, carries, bias = map(self._setting, ("SHIFT", "CARRIES", "BIAS"))
        if shift >= 62 or max(bits[0], bits[1] * parts) >= 40:
            multipliers, addends = multipliers.astype(object), addends.astype(object)
        return Requantiser(multipliers, addends, shift, carries, bias, low, high)


class HlsMemories(Memories):
    """As `rom.hpp` and `activation.hpp` read them."""

    def weights(self, datatype: Datatype, rows: int, lanes: int) -> Array:
        return _values(
            self._rom("weights", datatype.bits, rows, lanes),
            datatype.bits,
            datatype.signed,
            datatype.is_bipolar,
        )

    def requantiser(self) -> Requantiser:
        def rom(name: str, bits: int, parts: int) -> Array:
            return self._rom(name, bits, self._setting("SETS"), self._lanes * parts)

        bits = [self._setting(name) for name in ("Factor", "Addend", "Output")]
        parts = self._settings.get("ADDEND_PARTS", 1)
        return self._requantiser(rom, bits, bool(self._setting("Output signed")), parts)

    @cached_property
    def _settings(self) -> dict[str, int]:
        text = self._source(f"layers/{self._name}.hpp").replace("true", "1").replace("false", "0")
        found = {
            name: int(value)
            for name, value in re.findall(r"constexpr [\w ]+ (\w+) = (-?\d+);", text)
        }
        for name, unsigned, bits in re.findall(r"using (\w+) = (U?)Int<(\d+)>", text):
            found |= {name: int(bits), f"{name} signed": not unsigned}
        return found

    def _search(self, compared: Datatype) -> Staircase:
        steps, bits = self._setting("STEPS"), self._setting("Threshold")
        channels = self._channels if self._setting("PER_CHANNEL") else 1
        lanes = min(self._lanes, channels)
        shape = (
            (steps, 1) if self._settings.get("BY_ADDRESS") else (channels // lanes, lanes * steps)
        )
        codes = self._rom("thresholds", bits, *shape)
        table = _values(codes, bits, bool(self._setting("Threshold signed"))).reshape(
            channels, steps
        )

        def count(values: Array) -> Array:
            keys, rows = values, np.arange(values.shape[-1]) % channels
            if not compared.is_integer:
                codes = values.astype(np.float32).view(np.int32).astype(np.int64)
                keys = np.where(codes < 0, -(codes % _FLOAT_SIGN), codes)
            found = np.zeros(values.shape, np.int64)
            for jump in 1 << np.arange(steps.bit_length())[::-1]:
                probe = np.minimum(found + jump, steps)
                found = np.where(keys >= table[rows, probe - 1], probe, found)
            return found

        return Staircase(channels, count)

    @property
    def _channels(self) -> int:
        return self._settings.get("MH") or self._setting("CHANNELS")

    def _rom(self, what: str, bits: int, rows: int, lanes: int) -> Array:
        """No element straddles two words; short rows share one, a power of two of them."""
        text = self.content(f"layers/{self._name}_{what}.inc").translate(None, b", \r\n")
        digits = _digits(text.replace(b"0x", b""), 16)
        words = np.frombuffer((digits[:, ::2] << 4 | digits[:, 1::2]).tobytes(), ">u8").astype(
            np.uint64
        )
        a_word = 64 // bits
        words_a_row, rows_a_word = (
            -(-lanes // a_word),
            1 << max((a_word // lanes).bit_length() - 1, 0),
        )
        if len(words) != -(-rows // rows_a_word) * words_a_row:
            raise UnreadableError(
                f"it has {len(words)} words, which are not {rows} rows of {lanes}"
            )
        used = min(a_word, lanes * rows_a_word)
        codes = words[:, None] >> np.arange(0, used * bits, bits, dtype=np.uint64) & np.uint64(
            2**bits - 1
        )
        return codes.view(np.int64).reshape(-1, words_a_row * used // rows_a_word)[:rows, :lanes]


class RtlMemories(Memories):
    """As the modules of dot products, of the threshold search and of the requantiser read them."""

    def weights(self, datatype: Datatype, rows: int, lanes: int) -> Array:
        words = self._settings.get("ROW_WORDS", 1)
        codes = self._rom("weights", datatype.bits, -(-rows // words), words * lanes)
        codes = codes.reshape(-1, lanes)[:rows]
        return _values(codes, datatype.bits, datatype.signed, datatype.is_bipolar)

    def requantiser(self) -> Requantiser:
        def rom(name: str, bits: int, parts: int) -> Array:
            sets = self._setting("THRESHOLD_SETS")
            return self._rom(f"requantiser_{name}", bits, sets, self._lanes * parts)

        bits = [self._setting(f"{name}_BITS") for name in ("MULTIPLIER", "ADDEND", "OUT")]
        parts = 1 if bits[1] <= 64 else 2
        bits[1] //= parts
        return self._requantiser(rom, bits, bool(self._setting("OUT_SIGNED")), parts)

    @cached_property
    def _settings(self) -> dict[str, int]:
        found = re.findall(
            r"\.(\w+)\((?:1'b)?(-?\d+)\)", self._source(f"{self._prefix}{self._name}.v")
        )
        return {name: int(value) for name, value in found}

    def _search(self, compared: Datatype) -> Staircase:
        """A memory for each lane and level, addressed by the fold and the bits found so far."""
        sets, lanes, bits = self._setting("THRESHOLD_SETS"), self._lanes, compared.bits
        levels = [
            np.array(
                [
                    self._rom(f"thresholds_{lane:05}_{level:02}", bits + 1, sets << level, 1)[:, 0]
                    for lane in range(lanes)
                ]
            )
            for level in range(self._setting("OUT_BITS"))
        ]

        def count(values: Array) -> Array:
            keys = order_keys(values, compared)
            fold, lane = np.divmod(np.arange(values.shape[-1]), lanes)
            node = fold % sets
            for memory in levels:
                node = 2 * node + (keys >= memory[lane, node])
            return np.asarray(node % (1 << len(levels)))

        return Staircase(sets * lanes, count)

    def _rom(self, what: str, bits: int, rows: int, lanes: int) -> Array:
        """A word a line, with lane 0 in its lowest bits."""
        text, length = (
            self.content(f"memories/{self._prefix}{self._name}_{what}.mem"),
            -(-lanes * bits // 4),
        )
        digits = _digits(text.translate(None, b"\r\n"), length)[:, ::-1]
        if len(digits) != rows:
            raise UnreadableError(f"it has {len(digits)} words, not {rows}")
        first = np.arange(lanes) * bits
        codes = np.zeros((rows, lanes), np.uint64)
        for place in range((bits + 6) // 4):
            digit = digits.take(first // 4 + place, axis=1, mode="clip").astype(np.uint64)
            up = 4 * place - first % 4
            shifted = digit << up.clip(0, 63).astype(np.uint64) >> (-up).clip(0).astype(np.uint64)
            codes |= np.where(up < bits, shifted, np.uint64(0))
            if bits in (1, 2, 4):
                break
        return (codes & np.uint64(2**bits - 1)).view(np.int64)


def order_keys(values: Array, compared: Datatype) -> Array:
    """What `leeboard_order_key` makes of them."""
    if compared.is_integer:
        is_signed = compared.signed and not compared.is_bipolar
        lowest = -(2.0 ** (compared.bits - 1)) if is_signed else compared.min
        return np.asarray((values - lowest) / compared.step)
    codes = (values.astype(np.float32) + 0).view(np.uint32).astype(np.int64)
    return np.where(codes >= _FLOAT_SIGN, 2 * _FLOAT_SIGN - 1 - codes, codes + _FLOAT_SIGN)


def _digits(text: bytes, length: int) -> Array:
    digits = _DIGITS.take(np.frombuffer(text.lower(), np.uint8))
    if len(digits) % length or digits.max(initial=0) > 15:
        raise UnreadableError(f"it is not made of words of {length} hexadecimal digits")
    return digits.reshape(-1, length)


def _values(codes: Array, bits: int, signed: bool, bipolar: bool = False) -> Array:
    if bipolar:
        return np.asarray(2 * codes - 1)
    return np.asarray(codes << (64 - bits) >> (64 - bits)) if signed else codes
