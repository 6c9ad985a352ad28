"""A table that gives each element's result."""

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import queue, rom
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import ConstantInput, LayerSpec
from leeboard.hardware.parts.kernel import STORAGE, Kernel, element
from leeboard.hardware.parts.memories import memory_file, memory_path
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.parts.rom import Rom
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.own.table import StreamingTable

MOST_ADDRESS_BITS = 16
# The address, the memory, the register after it, and the queue.
_PIPELINE = Pipeline(4)


class TableSpec(LayerSpec[StreamingTable]):
    """Each lane has a copy of the table, whose address is the code of its element."""

    op_class = StreamingTable
    styles = ("rtl", "hls")
    table = ConstantInput(1)

    @property
    def _words(self) -> Array:
        read = self.op.in_type
        codes = np.arange(1 << read.bits)
        signed = np.where(codes > read.max, codes - len(codes), codes)
        return self.op.look_up(2 * codes - 1 if read.is_bipolar else signed, self.table)

    def check(self) -> None:
        op = self.op
        self.require_integers(op.in_type, op.out_type)
        if op.in_type.bits > MOST_ADDRESS_BITS:
            raise self.refusal(
                f"a table for {op.in_type} would be too large",
                f"quantise its input to at most {MOST_ADDRESS_BITS} bits",
            )

    def kernel(self) -> Kernel:
        op = self.op
        return Kernel(
            {"BEATS": self.input.beats, "PE": op.pe},
            {"Address": f"UInt<{op.in_type.bits}>", "Output": element(op.out_type)},
            (Rom("entries", self._words[:, None], op.out_type, STORAGE[op.ram_style], op.pe),),
        )

    def parameters(self) -> Parameters:
        op = self.op
        return {
            "PE": op.pe,
            "IN_BITS": op.in_type.bits,
            "OUT_BITS": op.out_type.bits,
            "QUEUE": _PIPELINE.slots,
            "RAM_STYLE": op.ram_style,
            "ENTRIES": memory_path(self.layer, "entries"),
        }

    def memory_files(self) -> dict[str, bytes]:
        return {memory_path(self.layer, "entries"): memory_file(self._words, self.op.out_type, 1)}

    def schedule(self) -> Schedule:
        return _PIPELINE.schedule(self.input.beats)

    def cost(self, device: Device) -> Resources:
        op = self.op
        copies = rom(device, op.out_type.bits, 1 << op.in_type.bits, op.ram_style) * op.pe
        registers = Resources(0, self.input.width + self.output.width + 3)
        return copies + registers + queue(device, self.output.width, _PIPELINE.slots)
