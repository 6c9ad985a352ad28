"""The HLS kernel of top-k selection."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, element, vector_count
from leeboard.ops.finn.reductions import LabelSelect


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, LabelSelect)
    if op.k > op.labels:
        raise op.invalid(f"it selects {op.k} of {op.labels} labels")
    return Kernel(
        {"LABELS": op.labels, "K": op.k, "PE": op.pe, "VECTORS": vector_count(op.in_streams[0])},
        {"Input": element(op, op.in_type, only_compared=True), "Output": element(op, op.out_type)},
    )
