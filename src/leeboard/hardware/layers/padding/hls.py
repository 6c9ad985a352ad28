"""The HLS kernel of zero padding."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, fold_count, unsupported
from leeboard.ops.finn.image import Padding


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Padding)
    if op.in_type.is_bipolar and any(op.pads):
        raise unsupported(op, "BIPOLAR has no zero to pad with", "widen its input to TERNARY")
    sizes = {"HEIGHT": op.image[0], "WIDTH": op.image[1], "FOLDS": fold_count(op.out_streams[0])}
    return Kernel(sizes | dict(zip(("TOP", "LEFT", "BOTTOM", "RIGHT"), op.pads)))
