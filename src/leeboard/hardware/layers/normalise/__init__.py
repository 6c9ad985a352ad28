"""LayerNorm and RMSNorm of each row, in fixed point and with no weights."""

import math

from leeboard.hardware.costs import ram, wide_product
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.rows import RowSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.resources import Resources
from leeboard.ops.own.rows import StreamingNormalise, root_bits


class NormaliseSpec(RowSpec[StreamingNormalise]):
    """A row is summed, waits for the reciprocal of its spread, and is multiplied by that."""

    op_class = StreamingNormalise

    @property
    def _root_bits(self) -> int:
        return root_bits(self.op.epsilon, self.op.length, self.op.in_type)

    @property
    def _start(self) -> int:
        """Every root lies above this power of two, unless the row's results are all 0."""
        op = self.op
        least = (1 << 2 * op.root_shift(op.length)) + op.whole_epsilon(op.length)
        return math.isqrt(least).bit_length() - 2

    @property
    def _steps(self) -> int:
        return self.op.dividend_bits - self._start

    @property
    def _statistics(self) -> int:
        """The cycles from a row's sums to the reciprocal."""
        return self.product_cycles + 2 + self._root_bits + self._steps

    @property
    def _sum_bits(self) -> int:
        read = self.op.in_type
        return read.bits + (not read.signed) + (self.op.length - 1).bit_length() + 1

    @property
    def latency(self) -> int:
        # The squares and their sum; then the buffer, the deviation, the product and the queue.
        return 2 * self.product_cycles + self.levels + self._statistics + 6

    @property
    def number_bits(self) -> int:
        product = self.op.shift(self.op.length) + self.output.datatype.bits
        return max(2 * self._root_bits, 2 * self._sum_bits - 4, product, self._steps) + 2

    def check(self) -> None:
        op = self.op
        if not 0 <= op.epsilon < math.inf or op.shift(op.length) < 1 or self._steps < 2:
            raise self.refusal(
                f"its epsilon is {op.epsilon}, with a dividend of {op.dividend_bits} bits",
                "give it an epsilon of 0 or more, and a dividend wider than its results",
            )
        super().check()

    @property
    def _arithmetic(self) -> dict[str, int]:
        op = self.op
        root = {"ROOT_SHIFT": op.root_shift(op.length), "ROOT_BITS": self._root_bits}
        reciprocal = {"START": self._start, "STEPS": self._steps, "SHIFT": op.shift(op.length)}
        return {"CENTRED": op.centred, **root, **reciprocal}

    def kernel(self) -> Kernel:
        (sizes, types), epsilon = self.sizes(), self.op.whole_epsilon(self.op.length)
        # It was a float64, so all its bits below the top 53 are zeros.
        zeros = max(epsilon.bit_length() - 53, 0)
        sizes |= self._arithmetic | {"EPSILON": epsilon >> zeros, "EPSILON_SHIFT": zeros}
        return Kernel(sizes, types)

    def parameters(self) -> Parameters:
        epsilon = self.op.whole_epsilon(self.op.length)
        words = tuple(epsilon >> place & 0xFFFFFFFF for place in range(0, 128, 32))
        return {**self.ports(), **self._arithmetic, "EPSILON": words}

    def cost(self, device: Device) -> Resources:
        op, bits, steps, root = self.op, self._sum_bits, self._steps, self._root_bits
        x_bits, adders = op.in_type.bits + (not op.in_type.signed), op.length.bit_count()
        lane = wide_product(device, x_bits, x_bits, self.product_cycles)
        lane += wide_product(device, bits, steps + 1, self.product_cycles)
        lane += Resources(bits * adders + x_bits, bits + 2 * x_bits)
        total = lane * op.simd + self.total_cost(2 * bits) + self.queue_cost(device)
        total += Resources(2 * bits * (adders + 1) + root, 4 * bits + root + steps)
        total += self.recurrence_cost(root, root, root) + self.recurrence_cost(steps, root, root)
        total += self.buffer_cost(device, op.in_type.bits, self._statistics, bits + steps)
        if op.centred:
            sums = ram(device, bits, self._statistics // self.beats + 1, clocked=False)
            total += self.total_cost(bits) + sums
            total += wide_product(device, bits, bits, self.product_cycles)
        return total
