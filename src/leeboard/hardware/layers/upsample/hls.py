"""The HLS kernel of nearest-neighbour upsampling."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Buffer, Kernel, storage, unsupported
from leeboard.ops.finn.image import Upsample


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Upsample)
    if op.out_height % op.in_height or op.out_width % op.in_width:
        raise unsupported(op, "it scales by a fraction", "upsample by whole factors")
    folds, down = op.channels // op.simd, op.out_height // op.in_height
    sizes = {"HEIGHT": op.batch * op.in_height, "WIDTH": op.in_width, "FOLDS": folds}
    sizes |= {"FACTOR_H": down, "FACTOR_W": op.out_width // op.in_width}
    line = Buffer("line", folds * (op.in_width if down > 1 else 1), storage(op))
    return Kernel(sizes, buffers=(line,))
