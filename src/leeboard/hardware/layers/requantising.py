"""The requantiser of a layer, alone or fused: `activation.hpp` and `leeboard_requantiser.v`."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import comparator_luts, multiplexer_luts, pointer, rom, wide_product
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import MAX_ELEMENT_BITS, LayerSpec
from leeboard.hardware.parts.kernel import STORAGE, Kernel, element
from leeboard.hardware.parts.memories import memory_file, memory_path
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.parts.rom import Rom, row_bits
from leeboard.hardware.resources import Resources
from leeboard.ops.fixed_point import Requantiser, magnitude_bits

_MOST_OUTPUT_BITS = 48
# The C++ simulator computes in 128 bits.
MOST_SUM_BITS = 127


@dataclass(frozen=True)
class Requantising:
    """Sends what `function` makes of each value of type `read`."""

    spec: LayerSpec[Any]
    function: Requantiser
    read: Datatype
    out: Datatype

    @property
    def latency(self) -> int:
        """The memories, the product, and unless it is shallow the rounding and the clip."""
        return 1 + self._product_cycles + 2 * (self.spec.pipelining > Pipelining.SHALLOW)

    @property
    def _product_cycles(self) -> int:
        if self.spec.pipelining != Pipelining.DEEP:
            return 3 if self.spec.pipelining == Pipelining.STANDARD else 1
        if not self._only_shifts:
            return 4
        return 3 if len(self._constants["lows"][0]) > 1 else 1

    @property
    def _lanes(self) -> int:
        return int(self.spec.op.pe)

    @cached_property
    def _constants(self) -> dict[str, tuple[Array, Datatype]]:
        """The contents of each memory as [sets, lanes], with their datatype."""
        function, lanes = self.function, self._lanes
        arrays = function.multipliers, function.addends, function.low, function.high
        shape = max(max(each.size for each in arrays) // lanes, 1), lanes
        multipliers, addends, lows, highs = (np.resize(array, shape) for array in arrays)
        bits = _signed_type(addends).bits
        if bits > MAX_ELEMENT_BITS:
            # A memory's elements are no wider, so each addend takes two, its lower half first.
            bits = -(-bits // 2)
            upper = addends >> bits
            lower = (addends + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
            addends = np.stack([lower, upper], axis=-1).reshape(len(lows), -1)
        return {
            "multipliers": (multipliers.astype(np.int64), _signed_type(multipliers)),
            "addends": (addends.astype(np.int64), named_datatype(f"INT{bits}")),
            "lows": (lows, self.out),
            "highs": (highs, self.out),
        }

    @property
    def _addend_parts(self) -> int:
        return int(self._constants["addends"][0].shape[1]) // self._lanes

    @property
    def _only_shifts(self) -> bool:
        factors = self.function.multipliers
        return not np.any((factors < 0) | (factors & factors - 1 != 0))

    def check(self) -> None:
        spec, function, out = self.spec, self.function, self.out
        spec.require_integers(self.read, out)
        if self.read.is_bipolar or out.is_bipolar or out.bits > _MOST_OUTPUT_BITS:
            raise spec.refusal(
                f"it requantises {self.read} to {out}",
                f"use INT or UINT types, with at most {_MOST_OUTPUT_BITS} bits for the result",
            )
        if not fits_hardware(function, self.read.bits):
            raise spec.refusal(
                "its scales and biases span too many bits for fixed point",
                f"round them to a fixed point in which the scales have {MAX_ELEMENT_BITS} bits",
            )
        low, high = function.low, function.high
        if low.min() < out.min or high.max() > out.max or np.any(low > high):
            raise spec.refusal(f"its limits are no range of {out}", "correct them")

    def added_to(self, kernel: Kernel, style: str) -> Kernel:
        function, constants = self.function, self._constants
        added = {"SETS": len(constants["lows"][0]), "ADDEND_PARTS": self._addend_parts}
        added["SUM_BITS"] = _sum_bits(function, self.read.bits)
        added |= {"SHIFT": function.shift, "CARRIES": function.carries, "BIAS": function.offset}
        types = {"Factor": constants["multipliers"][1], "Addend": constants["addends"][1]}
        roms = (Rom(name, *contents, STORAGE[style]) for name, contents in constants.items())
        return replace(
            kernel,
            constants={**kernel.constants, **added},
            types={**kernel.types, **{name: element(each) for name, each in types.items()}},
            roms=(*kernel.roms, *roms),
        )

    def rom_widths(self) -> dict[str, int]:
        return {
            name: row_bits(rows.shape[1], each) for name, (rows, each) in self._constants.items()
        }

    def parameters(self) -> Parameters:
        function, constants = self.function, self._constants
        return {
            "THRESHOLD_SETS": len(constants["lows"][0]),
            "OUT_BITS": self.out.bits,
            "OUT_SIGNED": is_twos_complement(self.out),
            "BIAS": function.offset,
            "MULTIPLIER_BITS": constants["multipliers"][1].bits,
            "POWERS_OF_TWO": self._only_shifts,
            "ADDEND_BITS": constants["addends"][1].bits * self._addend_parts,
            "SHIFT": function.shift,
            "CARRIES": function.carries,
            "PIPELINING": int(self.spec.pipelining),
            "THRESHOLDS": memory_path(self.spec.layer, "requantiser").removesuffix(".mem"),
        }

    def memory_files(self) -> dict[str, bytes]:
        return {
            memory_path(self.spec.layer, f"requantiser_{name}"): memory_file(
                rows, each, rows.shape[1]
            )
            for name, (rows, each) in self._constants.items()
        }

    def cost(self, device: Device, style: str) -> Resources:
        """A memory whose words are all alike is a constant, and a power of two needs no DSP."""
        total, lanes, out_bits = Resources(0, self.latency), self._lanes, self.out.bits
        for rows, datatype in self._constants.values():
            if np.any(rows != rows[0]):
                width = rows.shape[1] * datatype.bits
                total += rom(device, width, len(rows), style) + pointer(len(rows))
                total += Resources(0, width)
        factors, factor_type = self._constants["multipliers"]
        in_bits = self.read.bits + (not self.read.signed)
        bits = in_bits + factor_type.bits
        if self._only_shifts:
            ways = len(np.unique(factors[:, 0]))
            product = Resources(
                in_bits + multiplexer_luts(device, bits, ways), self._product_cycles * in_bits
            )
        else:
            product = wide_product(device, in_bits, factor_type.bits, self._product_cycles)
        kept = max(bits - self.function.shift, out_bits)
        carry = -(-min(self.function.shift, bits) // 5) + kept if self.function.carries else 0
        clip = out_bits + comparator_luts(device, kept)
        return total + (product + Resources(carry + clip, kept + out_bits)) * lanes


def fits_hardware(function: Requantiser, input_bits: int) -> bool:
    is_stored = magnitude_bits(function.multipliers) < MAX_ELEMENT_BITS
    return is_stored and _sum_bits(function, input_bits) <= MOST_SUM_BITS


def _sum_bits(function: Requantiser, input_bits: int) -> int:
    """With a sign, and with room for every result after the shift."""
    results = magnitude_bits(np.concatenate([function.low, function.high, [function.offset]], None))
    return max(function.sum_bits(input_bits), function.shift + results + 1) + 2


def _signed_type(values: Array) -> Datatype:
    return named_datatype(f"INT{max(magnitude_bits(values), 1) + 1}")
