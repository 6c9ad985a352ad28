"""Two ranking networks: one sorts a beat, and one merges it with the best so far."""

import math

from leeboard.hardware.costs.arithmetic import comparator_luts
from leeboard.hardware.costs.control import counter, pointer, queue
from leeboard.hardware.costs.memories import address_bits, ceil_div, multiplexer_luts
from leeboard.hardware.design import Layer
from leeboard.hardware.layers.label_select.schedule import queue_slots
from leeboard.hardware.resources import Resources
from leeboard.ops.finn.reductions import LabelSelect


def cost(layer: Layer) -> Resources:
    op = layer.op
    assert isinstance(op, LabelSelect)
    label_bits, key_bits = max(address_bits(op.labels), 1), op.in_type.bits + 1
    bits, kept = key_bits + label_bits, min(op.k, op.pe)
    comparisons = math.comb(op.pe, 2) + math.comb(kept, 2) + op.k * kept
    selection = bits * (kept * ceil_div(op.pe - 1, 2) + op.k * (kept + 1) // 2)
    luts = (
        comparisons * (comparator_luts(key_bits) + 1)
        + selection
        + multiplexer_luts(label_bits, op.k)
    )
    ranking = Resources(luts + op.pe * label_bits, (kept + op.k) * bits + label_bits + 4)
    control = counter(op.labels // op.pe) + counter(op.k) + pointer(op.k)
    return ranking + control + queue(op.k * label_bits, queue_slots(op))
