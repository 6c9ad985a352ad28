"""The thresholds of a layer, alone or fused: `activation.hpp` and `leeboard_threshold_search.v`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leeboard.graph.datatypes import Datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import threshold_search
from leeboard.hardware.devices.device import Device
from leeboard.hardware.host import pack
from leeboard.hardware.layers.requantising import Requantising
from leeboard.hardware.layers.spec import Attrs, LayerSpec, narrowest
from leeboard.hardware.parts.kernel import STORAGE, Kernel, element
from leeboard.hardware.parts.memories import hex_lines, memory_path
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.parts.rom import Rom, row_bits
from leeboard.hardware.parts.threshold_lines import FEW_THRESHOLDS, fit_requantiser
from leeboard.hardware.resources import Resources
from leeboard.ops.fixed_point import Requantiser

# Each output bit doubles the threshold memory.
_MOST_OUTPUT_BITS = 16
_LONGEST_ROW = 1023
_FLOAT_SIGN = 1 << 31
# On the device with the smallest LUTs: the words of one, and the bits of a ROM that is no block.
_LUT_WORDS, _MOST_BITS_IN_LUTS = 16, 2048
# The attribute that says how thresholds are built, and its values.
STYLE, STYLES = "activation_style", ("auto", "search", "multiply")


@dataclass(frozen=True)
class Activation:
    """Sends `bias` plus the number of `table`'s thresholds that a `compared` value reaches.

    `style` is the `ram_style` of its Verilog.
    """

    spec: LayerSpec[Any]
    table: Array
    compared: Datatype
    out: Datatype
    bias: int
    style: str = "auto"

    @property
    def latency(self) -> int:
        return sum(self._level_cycles)

    @property
    def _level_cycles(self) -> tuple[int, ...]:
        """Each level of the search finds one bit, in these cycles."""
        depth, cycles = self.spec.pipelining, []
        for level in range(self.out.bits):
            words = self._sets << level
            is_large = words * (self.compared.bits + 1) > _MOST_BITS_IN_LUTS
            block = is_large if self.style == "auto" else self.style != "distributed"
            if depth == Pipelining.DEEP:
                cycles.append(1 + (level > 0 and (block or words > _LUT_WORDS)) + block)
            else:
                cycles.append(int(depth == Pipelining.STANDARD or block or level % 2 == 0))
        return tuple(cycles)

    @property
    def _offset(self) -> int:
        """A bipolar output encodes a count of 0 as -1, and a count of 1 as +1."""
        return 0 if self.out.is_bipolar else self.bias

    @property
    def _lanes(self) -> int:
        return int(self.spec.op.pe)

    @property
    def _sets(self) -> int:
        """The beats after which the thresholds repeat. One row serves every channel."""
        return max(len(self.table) // self._lanes, 1)

    @property
    def _is_read_by_address(self) -> bool:
        """Whether the kernel reads single thresholds, since their one row is too long to read."""
        return len(self.table) == 1 and self.table.shape[1] > _LONGEST_ROW

    def as_styled(self) -> "Activation | Requantising":
        """Itself, or the requantiser that does the same if the layer is to multiply."""
        spec = self.spec
        spec.require_choice(STYLE, spec.setting(STYLE), STYLES)
        if spec.setting(STYLE) != "multiply":
            return self
        if (function := self._as_line()) is None:
            raise spec.refusal(
                f"{STYLE} is 'multiply', and no multiplication gives the levels of its thresholds",
                f"set {STYLE} to 'search' or 'auto'",
            )
        return Requantising(spec, function, self.compared, self.out)

    def variants(self) -> list[Attrs]:
        is_open = self.spec.setting(STYLE) == "auto" and self.table.shape[1] > FEW_THRESHOLDS
        return [{}, {STYLE: "multiply"}] if is_open and self._as_line() else [{}]

    def _as_line(self) -> Requantiser | None:
        read = self.compared
        if not read.is_integer or read.is_bipolar or self.out.is_bipolar or read.bits > 52:
            return None
        if np.isnan(self.table).any():
            return None
        fit = partial(fit_requantiser, self.table, int(read.min), int(read.max), self.bias)
        return self.spec.remembered(self.spec.constants["thresholds"].slot, fit, read)

    def check(self) -> None:
        steps, out = self.table.shape[1], self.out
        if not steps.bit_length() <= out.bits <= _MOST_OUTPUT_BITS or not out.is_integer:
            raise self.spec.refusal(
                f"the count of its {steps} thresholds is sent as {out}",
                f"use the narrowest integer type that holds it, up to {_MOST_OUTPUT_BITS} bits",
            )

    def added_to(self, kernel: Kernel, style: str) -> Kernel:
        keys = np.sort(self._kernel_keys(self.table), axis=1)
        kept = smallest_datatype(keys.min(), keys.max())
        per_channel = len(keys) > 1
        rows = keys.reshape(-1, self._lanes * keys.shape[1]) if per_channel else keys
        added = {"STEPS": keys.shape[1], "BIAS": self._offset, "PER_CHANNEL": per_channel}
        added["BY_ADDRESS"] = self._is_read_by_address
        rom = Rom("thresholds", rows, kept, STORAGE[style])
        if self._is_read_by_address:
            rom = replace(rom, rows=keys.T, ports=self._lanes * self.out.bits)
        return replace(
            kernel,
            constants={**kernel.constants, **added},
            types={**kernel.types, "Threshold": element(kept)},
            roms=(*kernel.roms, rom),
        )

    def rom_widths(self) -> dict[str, int]:
        keys = self._kernel_keys(np.array([self.table.min(), self.table.max()]))
        lanes = self.table.shape[1] * (self._lanes if len(self.table) > 1 else 1)
        lanes = 1 if self._is_read_by_address else lanes
        return {"thresholds": row_bits(lanes, smallest_datatype(keys.min(), keys.max()))}

    def parameters(self) -> Parameters:
        return {
            "THRESHOLD_SETS": self._sets,
            "OUT_BITS": self.out.bits,
            "BIAS": self._offset,
            "PIPELINING": int(self.spec.pipelining),
            "THRESHOLDS": memory_path(self.spec.layer, "thresholds").removesuffix(".mem"),
        }

    def memory_files(self) -> dict[str, bytes]:
        """A file for each lane and each level of the search tree."""
        lanes, bits, levels = self._lanes, self.compared.bits, self.out.bits
        keys = np.sort(self._module_keys(), axis=1)
        tree = np.full((max(len(keys), lanes), 2**levels - 1), 1 << bits, dtype=np.int64)
        tree[:, : keys.shape[1]] = keys
        by_lane = tree.reshape(-1, lanes, tree.shape[1]).swapaxes(0, 1)
        files = {}
        for level in range(levels):
            gap = 2 ** (levels - level)
            words = pack(by_lane[..., gap // 2 - 1 :: gap], f"UINT{bits + 1}", 1)
            for lane, lines in enumerate(hex_lines(words, bits + 1).reshape(lanes, -1)):
                path = memory_path(self.spec.layer, f"thresholds_{lane:05}_{level:02}")
                files[path] = lines.tobytes()
        return files

    def order_keys(self) -> tuple[Array, Datatype, int]:
        """What a search is built from: the thresholds as keys, their input's type, and the bias."""
        return self._module_keys(), self.compared, self._offset

    def cost(self, device: Device, style: str) -> Resources:
        bits, cycles = self.compared.bits, self._level_cycles
        return threshold_search(device, self._lanes, self._sets, bits, cycles, style)

    def clipped(self, low: float, high: float) -> tuple[Array, Datatype]:
        """The thresholds pulled in to the ends of their input's range, beyond which all act alike.

        Their datatype holds that whole range, since the comparison is made in it.
        """
        if self.spec.setting(STYLE) == "multiply":
            # Within their datatype's range they would no longer be evenly spaced.
            kept = narrowest(self.compared, low, high)
            low, high = kept.min, kept.max
        table = np.clip(np.ceil(self.table), low, high + 1).astype(self.table.dtype)
        return table, smallest_datatype(min(float(table.min()), low), max(float(table.max()), high))

    def _kernel_keys(self, thresholds: Array) -> Array:
        """Integers that compare with a kernel's values as the thresholds do with the real ones."""
        if self.compared.is_integer:
            limits = float(self.compared.min), float(self.compared.max) + 1
            return np.asarray(np.ceil(thresholds.astype(np.float64)).clip(*limits), dtype=np.int64)
        codes = thresholds.astype(np.float32).view(np.int32).astype(np.int64)
        return np.where(codes < 0, -(codes & 0x7FFFFFFF), codes)

    def _module_keys(self) -> Array:
        """For each threshold, the least `leeboard_order_key` of an element that reaches it."""
        table, datatype = self.table, self.compared
        if not datatype.is_integer:
            rounded = table.astype(np.float32)
            rounded = np.where(rounded < table, np.nextafter(rounded, np.float32("inf")), rounded)
            codes = rounded.view(np.uint32).astype(np.int64)
            keys = np.where(codes > _FLOAT_SIGN, 2 * _FLOAT_SIGN - 1 - codes, codes | _FLOAT_SIGN)
            return np.where(np.isnan(table), 2 * _FLOAT_SIGN, keys)
        lowest = -(2 ** (datatype.bits - 1)) if is_twos_complement(datatype) else datatype.min
        keys = np.ceil((np.ceil(table.astype(np.float64)) - lowest) / datatype.step)
        return np.asarray(np.fmax(np.fmin(keys, 2.0**datatype.bits), 0), dtype=np.int64)
