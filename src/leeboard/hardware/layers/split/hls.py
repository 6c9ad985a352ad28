"""The HLS kernel that splits channels between streams."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, fold_count, part_list, vector_count
from leeboard.ops.finn.plumbing import Split


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Split)
    whole = op.in_streams[0]
    return Kernel(
        {"VECTORS": vector_count(whole), "FOLDS": fold_count(whole)},
        {"Parts": part_list(op, op.out_streams)},
    )
