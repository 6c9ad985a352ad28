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
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.reductions import LabelSelect

# Sorting a beat, merging it with the best so far, and the queue.
_LATENCY = 3


class LabelSelectSpec(LayerSpec[LabelSelect]):
    """A vector's K labels share a slot of the queue, and are sent while the next vector is read."""

    op_class = LabelSelect

    @property
    def _slots(self) -> int:
        return ceil_div(_LATENCY + self.op.k, max(self.op.labels // self.op.pe, self.op.k))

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
        sizes = {"LABELS": op.labels, "PE": op.pe, "K": op.k}
        return {**sizes, **ordered(op.in_type), "OUT_BITS": op.out_type.bits, "QUEUE": self._slots}

    def schedule(self) -> Schedule:
        op = self.op
        reads, writes = self.input.beats, self.output.beats
        vectors = indices(writes // op.k)
        ends = (vectors + 1) * (op.labels // op.pe) - 1
        waits = (
            Wait(1, vectors * op.k, 0, ends, _LATENCY),
            Wait(0, ends, 1, (vectors + 1 - self._slots) * op.k - 1, 1),
        )
        return Schedule((reads, writes), waits)

    def cost(self, device: Device) -> Resources:
        """Two ranking networks: one sorts a beat, and one merges it with the best so far."""
        op = self.op
        label_bits, key_bits = max(address_bits(op.labels), 1), op.in_type.bits + 1
        bits, kept = key_bits + label_bits, min(op.k, op.pe)
        comparisons = math.comb(op.pe, 2) + math.comb(kept, 2) + op.k * kept
        luts = comparisons * (comparator_luts(device, key_bits) + 1)
        luts += bits * (kept * ceil_div(op.pe - 1, 2) + op.k * (kept + 1) // 2)
        luts += multiplexer_luts(device, label_bits, op.k) + op.pe * label_bits
        ranking = Resources(luts, (kept + op.k) * bits + label_bits + 4)
        control = counter(op.labels // op.pe) + counter(op.k) + pointer(op.k)
        return ranking + control + queue(device, op.k * label_bits, self._slots)
