"""The indices of the largest elements."""

import math

from leeboard.hardware.costs import (
    address_bits,
    ceil_div,
    comparator_luts,
    counter,
    multiplexer_luts,
    pointer,
    queue,
)
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel, element, vector_count
from leeboard.hardware.parts.parameters import Parameters, ordered
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.reductions import LabelSelect


class LabelSelectSpec(LayerSpec[LabelSelect]):
    """A vector's K labels share a slot of the queue, and are sent while the next vector is read."""

    op_class = LabelSelect

    @property
    def _is_deep(self) -> bool:
        return self.pipelining == Pipelining.DEEP

    @property
    def _latency(self) -> int:
        """Sorting a beat, merging it with the best so far, and the queue."""
        return 3 + self._is_deep * address_bits(self.op.pe)

    @property
    def _slots(self) -> int:
        return ceil_div(self._latency + self.op.k, max(self.op.labels // self.op.pe, self.op.k))

    def check(self) -> None:
        self.require_integers(self.op.out_type)
        if self.op.k > self.op.labels:
            raise self.refusal(f"it selects {self.op.k} of {self.op.labels} labels", "lower K")

    def kernel(self) -> Kernel:
        op, vectors = self.op, vector_count(self.input)
        return Kernel(
            {"LABELS": op.labels, "K": op.k, "PE": op.pe, "VECTORS": vectors},
            {"Input": element(op.in_type), "Output": element(op.out_type)},
        )

    def parameters(self) -> Parameters:
        op = self.op
        sizes = {"LABELS": op.labels, "PE": op.pe, "K": op.k, "DEEP": self._is_deep}
        return {**sizes, **ordered(op.in_type), "OUT_BITS": op.out_type.bits, "QUEUE": self._slots}

    def schedule(self) -> Schedule:
        op = self.op
        reads, writes = self.input.beats, self.output.beats
        vectors = indices(writes // op.k)
        ends = (vectors + 1) * (op.labels // op.pe) - 1
        waits = (
            Wait(1, vectors * op.k, 0, ends, self._latency),
            Wait(0, ends, 1, (vectors + 1 - self._slots) * op.k - 1, 1),
        )
        return Schedule((reads, writes), waits)

    def cost(self, device: Device) -> Resources:
        """A network that sorts a beat, and one that merges it with the best so far."""
        op = self.op
        label_bits, key_bits = max(address_bits(op.labels), 1), op.in_type.bits + 1
        bits, kept = key_bits + label_bits, min(op.k, op.pe)
        comparison = comparator_luts(device, key_bits) + 1

        def merge(first: int, second: int) -> Resources:
            places = min(first + second, op.k)
            pairs = sum(min(second, places - entry) for entry in range(first))
            picks = ceil_div(2 * pairs + places, device.lut_inputs // 2)
            return Resources(pairs * comparison + picks * bits, places * bits)

        ranking = merge(op.k, kept) + Resources(multiplexer_luts(device, label_bits, op.k))
        ranking += Resources(op.pe * label_bits, label_bits + 2 * self._latency)
        if self._is_deep:
            ranking += Resources(0, op.pe * bits)
            for level in range(address_bits(op.pe)):
                length, merges = min(1 << level, kept), ceil_div(op.pe, 1 << level) // 2
                ranking += merge(length, length) * merges
        else:
            picks = bits * kept * ceil_div(op.pe - 1, 2)
            ranking += Resources(math.comb(op.pe, 2) * comparison + picks, kept * bits)
        control = counter(op.labels // op.pe) + counter(op.k) + pointer(op.k)
        return ranking + control + queue(device, op.k * label_bits, self._slots)
