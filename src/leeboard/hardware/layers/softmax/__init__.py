"""The softmax of each row, in fixed point."""

import numpy as np

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import pointer, rom, wide_product
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.rows import RowSpec
from leeboard.hardware.layers.spec import ConstantInput
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.memories import memory_file, memory_path
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.rom import Rom
from leeboard.hardware.resources import Resources
from leeboard.ops.own.rows import StreamingSoftmax

_BIT = named_datatype("BINARY")
_MOST_DISTANCE_BITS = 52


class SoftmaxSpec(RowSpec[StreamingSoftmax]):
    """A row is gone through three times, and three rows can be under way at once."""

    op_class = StreamingSoftmax
    mask = ConstantInput(1)

    @property
    def _mask(self) -> Array | None:
        return self.mask.reshape(-1, self.op.simd) if len(self.op.node.inputs) > 1 else None

    @property
    def _reciprocal_bits(self) -> int:
        return self.op.reciprocal_bits(self.op.length)

    @property
    def latency(self) -> int:
        greatest = 5 + self.levels
        powers = 3 + self.product_cycles * (len(self.op.powers) - 1) + self.beats - 1
        reciprocal = self.levels + 1 + self._reciprocal_bits + 1
        # The buffer, the product and the queue end it.
        return greatest + powers + reciprocal + 2 + self.product_cycles + 1

    @property
    def number_bits(self) -> int:
        bits = self.output.datatype.bits
        return max(bits + max(bits, self._reciprocal_bits + 1), self.op.in_type.bits) + 2

    def check(self) -> None:
        if not 0 < self.op.scale < np.inf or self.op.distance_bits > _MOST_DISTANCE_BITS:
            raise self.refusal(
                f"its scale is {self.op.scale}, for distances of {self.op.distance_bits} bits",
                f"give it a positive scale, and at most {_MOST_DISTANCE_BITS} bits",
            )
        super().check()

    @property
    def _arithmetic(self) -> dict[str, int]:
        op = self.op
        digits = {"DIGITS": len(op.powers), "DIGIT_BITS": op.digit_bits}
        return digits | {
            "DISTANCE_BITS": op.distance_bits,
            "RECIPROCAL_BITS": self._reciprocal_bits,
        }

    def kernel(self) -> Kernel:
        (sizes, types), op = self.sizes(), self.op
        mask = np.zeros((1, op.simd)) if self._mask is None else self._mask
        ports = op.simd * len(op.powers)
        powers = Rom("powers", op.powers.reshape(-1, 1), self.output.datatype, ports=ports)
        sizes |= self._arithmetic | {"MASK_BEATS": len(mask)}
        return Kernel(sizes, types, (powers, Rom("mask", mask, _BIT)))

    def parameters(self) -> Parameters:
        powers = memory_path(self.layer, "powers").removesuffix(".mem")
        parameters = {**self.ports(), **self._arithmetic, "POWERS": powers}
        if (mask := self._mask) is None:
            return parameters
        return parameters | {"MASK_BEATS": len(mask), "MASK": memory_path(self.layer, "mask")}

    def memory_files(self) -> dict[str, bytes]:
        files = {
            f"powers_{place}": memory_file(table, self.output.datatype, 1)
            for place, table in enumerate(self.op.powers)
        }
        if (mask := self._mask) is not None:
            files["mask"] = memory_file(mask, _BIT, self.op.simd)
        return {memory_path(self.layer, name): contents for name, contents in files.items()}

    def cost(self, device: Device) -> Resources:
        op, bits, steps = self.op, self.output.datatype.bits, self._reciprocal_bits + 1
        digits, entries, key_bits = len(op.powers), 1 << op.digit_bits, op.in_type.bits + 1
        sum_bits = bits + (op.length - 1).bit_length()
        lane = (rom(device, bits, entries) + Resources(0, bits)) * digits
        lane += wide_product(device, bits + 1, bits + 1, self.product_cycles) * (digits - 1)
        lane += wide_product(device, bits + 1, steps + 1, self.product_cycles)
        lane += Resources(2 * key_bits, 3 * key_bits)
        total = lane * op.simd + self.total_cost(2 * key_bits) + self.total_cost(sum_bits)
        total += self.buffer_cost(device, key_bits, 0, key_bits)
        total += self.buffer_cost(device, bits, steps, steps)
        if (mask := self._mask) is not None:
            total += rom(device, op.simd, len(mask)) + pointer(len(mask))
        return total + self.recurrence_cost(steps, sum_bits, sum_bits) + self.queue_cost(device)
