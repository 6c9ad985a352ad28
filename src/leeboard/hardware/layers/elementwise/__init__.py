"""Adding, subtracting or multiplying by a per-channel constant or a second stream."""

from collections.abc import Sequence

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import counter, pointer, queue, rom, single_port_ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.products import Product
from leeboard.hardware.layers.spec import Attrs, ConstantInput, LayerSpec, Widths, narrowest
from leeboard.hardware.parts.kernel import STORAGE, Kernel, element
from leeboard.hardware.parts.memories import memory_file, memory_path
from leeboard.hardware.parts.parameters import Parameters, number
from leeboard.hardware.parts.pipeline import Pipeline, earlier
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.parts.rom import Rom
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.elementwise import Elementwise, Replay, replay_of
from leeboard.ops.ranges import Range

_LEFT, _RIGHT, _OUT = range(3)


class ElementwiseSpec(LayerSpec[Elementwise]):
    """One beat is sent for each pair of operands."""

    op_class = Elementwise
    styles = ("hls", "rtl")
    input_attributes = ("lhs_dtype", "rhs_dtype")
    right = ConstantInput(1)

    @property
    def _product(self) -> Product | None:
        op = self.op
        return Product(op.lhs_type, op.rhs_type, self.pipelining) if op.function == "Mul" else None

    @property
    def _registers(self) -> tuple[int, int]:
        """Those that a deep pipeline adds after a memory, and within a product."""
        if self.pipelining != Pipelining.DEEP:
            return 0, 0
        has_memory = self.op.rhs_style == "const" and self.right.size > self.op.pe
        has_memory |= self._replay is not None and self._replay.repeats > 1
        return int(has_memory), self._product.cycles if self._product else 0

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(2 + sum(self._registers))

    @property
    def _rows(self) -> Array | None:
        """The constant as [beats, PE], or None if the right side is a stream."""
        if self.op.rhs_style != "const":
            return None
        return np.resize(self.right, (max(self.right.size // self.op.pe, 1), self.op.pe))

    @property
    def _replay(self) -> Replay | None:
        """That of a stream on the right, in beats."""
        op, right = self.op, self.op.in_streams[-1]
        if op.rhs_style == "const" or right.size == self.output.size:
            return Replay(1, 1, 1)
        found = replay_of(op.rhs_shape, op.out_shape)
        return found and Replay(
            found.repeats, max(found.length // right.lanes, 1), found.hold * right.lanes // op.pe
        )

    @property
    def _broadcast(self) -> dict[str, int]:
        assert self._replay is not None
        lanes = self.op.in_streams[-1].lanes
        return dict(zip(("REPEATS", "WORDS", "HOLD", "RIGHT_LANES"), (*self._replay, lanes)))

    def check(self) -> None:
        op, out = self.op, self.output
        if op.function not in ("Add", "Sub", "Mul") or op.lhs_style == "const":
            raise self.refusal(
                f"it is {op.function} with {op.lhs_style} on the left",
                "use Add or Mul, or Sub, with a stream on the left",
            )
        self.require_integers(op.lhs_type, op.rhs_type, op.out_type)
        fits = self.input.size == out.size and self._replay is not None
        if op.rhs_style == "const" and self.right.size > 1:
            fits &= self.right.size == self.right.shape[-1] == out.shape[-1]
        if not fits:
            raise self.refusal(
                f"it broadcasts {list(op.lhs_shape)} with {list(op.rhs_shape)}",
                "broadcast only the right side: a stream along adjacent axes, or a constant with "
                "one value or one for each channel",
            )

    def kernel(self) -> Kernel:
        op, rows = self.op, self._rows
        types = {
            "Function": op.function,
            "Left": element(op.lhs_type),
            "Right": element(op.rhs_type),
            "Output": element(op.out_type),
        }
        sizes = {"BEATS": self.output.beats, "PE": op.pe, "FOLDS": 1}
        if rows is None:
            return Kernel(sizes | self._broadcast, types)
        constants = Rom("constants", rows, op.rhs_type, STORAGE[op.ram_style])
        return Kernel(sizes | {"FOLDS": len(rows)}, types, (constants,))

    def parameters(self) -> Parameters:
        op, rows = self.op, self._rows
        arithmetic: Parameters = {
            "PE": op.pe,
            "INPUTS": len(op.in_streams),
            "MULTIPLY": op.function == "Mul",
            "SUBTRACT": op.function == "Sub",
            **number("LEFT", op.lhs_type),
            **number("RIGHT", op.rhs_type),
            "OUT_BITS": op.out_type.bits,
            "OUT_BIPOLAR": op.out_type.is_bipolar,
            "IN_DSPS": bool(self._product and self._product.in_dsps),
            **dict(zip(("DELAY", "CYCLES"), self._registers)),
            "QUEUE": self.pipeline.slots,
        }
        if rows is None:
            return {**arithmetic, **self._broadcast}
        path = memory_path(self.layer, "constants")
        return {**arithmetic, "FOLDS": len(rows), "RAM_STYLE": op.ram_style, "CONSTANTS": path}

    def memory_files(self) -> dict[str, bytes]:
        if (rows := self._rows) is None:
            return {}
        contents = memory_file(rows, self.op.rhs_type, self.op.pe)
        return {memory_path(self.layer, "constants"): contents}

    def schedule(self) -> Schedule:
        """Of two streams, the right one has a register in which a beat can wait for its partner."""
        count = self.output.beats
        if len(self.op.in_streams) == 1:
            return self.pipeline.schedule(count)
        assert self._replay is not None
        beats = indices(count)
        # The beats on the left that are the first to need a beat on the right.
        firsts = beats.reshape(-1, *self._replay)[:, 0, :, 0].reshape(-1)
        rights = indices(len(firsts))
        waits = (
            Wait(_LEFT, firsts, _RIGHT, rights, 0),
            Wait(_RIGHT, rights, _LEFT, earlier(firsts, count, 1), 1),
            *self.pipeline.waits(_LEFT, beats, _OUT, beats),
        )
        return Schedule((count, len(rights), count), waits)

    def cost(self, device: Device) -> Resources:
        """An adder or a multiplier for each lane, its operands, and a queue."""
        op, rows = self.op, self._rows
        left_bits, right_bits = op.lhs_type.bits, op.rhs_type.bits
        if rows is None:
            assert self._replay is not None
            (repeats, words, hold), width = self._replay, op.in_streams[-1].width
            right = Resources(3, width + 1)
            if repeats * hold > 1:
                right += Resources(width, width) + counter(hold) + counter(repeats)
            if repeats > 1:
                right += single_port_ram(device, width, words) + counter(words) + pointer(words)
        else:
            right = rom(device, op.pe * right_bits, len(rows), op.ram_style) + pointer(len(rows))
        adder = Resources(max(left_bits, right_bits))
        delay, cycles = self._registers
        lane = self._product.cost(device, cycles) if self._product else adder
        lane += Resources(0, delay * (left_bits + right_bits))
        lanes = (lane + Resources(0, 0 if lane.dsps else left_bits)) * op.pe
        return lanes + right + queue(device, self.output.width, self.pipeline.slots)

    def reading(self, datatypes: Sequence[str]) -> Attrs:
        return dict(zip((self.input_attributes[slot] for slot in self.op.in_slots), datatypes))

    def widths(self, result: Range) -> Widths:
        # Zero is kept, since padding downstream may need it.
        datatype = narrowest(self.op.out_type, min(result.min, 0), max(result.max, 0))
        return Widths({"out_dtype": datatype.name})
