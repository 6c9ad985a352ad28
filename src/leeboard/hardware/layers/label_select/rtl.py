"""The parameters of `leeboard_label_select`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.label_select.schedule import queue_slots
from leeboard.hardware.rtl.parameters import Parameters, ordered, unsupported
from leeboard.ops.finn.reductions import LabelSelect


def parameters(layer: Layer, op: LabelSelect) -> Parameters:
    if op.k > op.labels:
        raise unsupported(layer, f"it selects {op.k} of {op.labels} labels", "lower K")
    return {
        "LABELS": op.labels,
        "PE": op.pe,
        "K": op.k,
        **ordered(op.in_type),
        "OUT_BITS": op.out_type.bits,
        "QUEUE": queue_slots(op),
    }
