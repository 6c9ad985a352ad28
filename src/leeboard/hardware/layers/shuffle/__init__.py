"""Transposing a stream."""

import math
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from leeboard.hardware.costs import (
    address_bits,
    counter,
    multiplexer_luts,
    pointer,
    ram,
    register,
    scan_control,
)
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel, element
from leeboard.hardware.parts.line_buffer import Loop, Scan
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import REGISTER
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, indices
from leeboard.ops.finn.base import Fold
from leeboard.ops.finn.rearranging import InnerShuffle, Shuffle, Transposing

_READ = 2


class ShuffleSpec(LayerSpec[Transposing]):
    """Elements wait in a ring that holds one block, and what comes while that is sent.

    If a beat holds whole blocks, it is only rewired. If the last axis changes, each lane has a bank
    of the ring, and a beat is stored rotated, so that the elements of an output lie in all banks.
    """

    op_class: ClassVar[type[Transposing]] = Shuffle
    input_attributes = ("data_type",)

    @classmethod
    def free_folds(cls, op: Transposing) -> tuple[Fold, ...]:
        (fold,), moved = op.folds, op.transposition
        ends = math.gcd(moved.shape[-1], moved.shape[moved.perm[-1]])
        lanes = (n for n in fold.legal if ends % n == 0 or n % moved.block == 0)
        return (replace(fold, among=tuple(lanes)),)

    def check(self) -> None:
        self.free_folds(self.op)[0].require_legal(self.layer.name)

    @property
    def _is_wired(self) -> bool:
        return self.op.simd % self.op.transposition.block == 0

    @property
    def _banks(self) -> int:
        return 1 if self._is_wired or self.op.transposition.keeps_last_axis else self.op.simd

    @property
    def _bank_stride(self) -> int:
        """The beats between two elements of one output."""
        moved = self.op.transposition
        return moved.stride(moved.perm[-1]) // self._banks if self._banks > 1 else 1

    @cached_property
    def _loops(self) -> tuple[Loop, ...]:
        """Over one block, outermost first: of elements if it is wired, and else of beats."""
        moved, lanes = self.op.transposition, 1 if self._is_wired else self.op.simd
        loops = []
        for axis in moved.perm[moved.perm[0] == 0 :]:
            size, stride = moved.shape[axis], moved.stride(axis)
            if axis == len(moved.perm) - 1:
                loops += [Loop(size // lanes, 1), *[Loop(lanes, 0)] * (self._banks > 1)]
            elif axis == moved.perm[-1]:
                loops.append(Loop(size // lanes, stride))
            else:
                loops.append(Loop(size, stride // lanes))
        return tuple(loops) or (Loop(1, 1),)

    @property
    def _same_lane(self) -> int:
        """How many outputs in a row take the same lane of the input."""
        moved = self.op.transposition
        inside = moved.perm[moved.perm.index(len(moved.perm) - 1) + 1 :]
        return max(math.prod(moved.shape[axis] for axis in inside) // self._banks, 1)

    @cached_property
    def _scan(self) -> Scan:
        beats, block = self.input.beats, self.op.transposition.block // self.op.simd
        reach = (self._banks - 1) * self._bank_stride
        return Scan(beats, (Loop(beats // block, block),), self._loops, reach, self.spare_words)

    def buffer_words(self) -> int:
        return 0 if self._is_wired else self._scan.buffer_words()

    def kernel(self) -> Kernel:
        block = math.prod(loop.turns for loop in self._loops)
        loops = ", ".join(f"Loop<{turns}, {stride}>" for turns, stride in self._loops)
        sizes = {"BEATS": self.input.beats, "BLOCK": block, **self._sizes}
        return Kernel(sizes, {"Input": element(self.op.in_type), "Order": f"Loops<{loops}>"})

    @property
    def _sizes(self) -> dict[str, int]:
        return {
            "LANES": self.op.simd,
            "WIRED": self._is_wired,
            "BANKS": self._banks,
            "BANK_STRIDE": self._bank_stride,
            "SAME_LANE": self._same_lane,
        }

    def parameters(self) -> Parameters:
        turns, strides = zip(*reversed(self._loops))
        return {
            "BITS": self.op.in_type.bits,
            **self._sizes,
            "LOOPS": len(turns),
            "TURNS": turns,
            "STRIDES": strides,
            "BLOCK": math.prod(turns),
            "BUFFER_WORDS": self.buffer_words(),
            "RAM_STYLE": self.op.ram_style,
        }

    def schedule(self) -> Schedule:
        """The inner track is the way from the ring to the register after it."""
        if self._is_wired:
            return REGISTER.schedule(self.input.beats)
        beats = indices(self.input.beats)
        waits = (*self._scan.waits(_READ), *REGISTER.waits(_READ, beats, 1, beats))
        return Schedule((len(beats),) * 3, waits, self._scan.room)

    def cost(self, device: Device) -> Resources:
        """A register and, unless it is wired, the ring with its addresses and two rotations."""
        width, banks = self.input.width, self._banks
        if self._is_wired:
            return register(device, width)
        words = self.buffer_words()
        total = ram(device, width // banks, words, self.op.ram_style) * banks
        if banks > 1:
            address, stages = address_bits(words), address_bits(banks)
            total += Resources(3 * address, address) * banks + pointer(banks) * 3
            total += Resources(stages * multiplexer_luts(device, width, 2))
            total += counter(self._bank_stride) + counter(self._same_lane)
        return total + scan_control(self._scan) + register(device, width)


class InnerShuffleSpec(ShuffleSpec):
    """FINN's layer for a transpose of the last two axes."""

    op_class = InnerShuffle
    styles = ("rtl",)
