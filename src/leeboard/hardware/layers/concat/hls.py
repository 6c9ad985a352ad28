"""The HLS kernel that joins the channels of several streams."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, element, fold_count, part_list, vector_count
from leeboard.ops.finn.plumbing import Concat


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Concat)
    whole = op.out_streams[0]
    return Kernel(
        {"VECTORS": vector_count(whole), "FOLDS": fold_count(whole), "SIMD": op.simd},
        {"Parts": part_list(op, op.in_streams), "Output": element(op, op.out_type)},
    )
