"""The HLS kernel of the matrix-vector unit."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.arithmetic import dot_product_kernel
from leeboard.hardware.hls.kernel import Kernel, unsupported, vector_count
from leeboard.ops.finn.matrix import MVAU


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, MVAU)
    if len(op.in_streams) > 1:
        raise unsupported(op, "its weights are a stream", "make them constants")
    blocks = layer.constants[0].reshape(op.width // op.simd, op.simd, op.height // op.pe, op.pe)
    tiles = blocks.transpose(2, 0, 3, 1).reshape(-1, op.pe * op.simd)
    sizes = {"MW": op.width, "MH": op.height, "SIMD": op.simd, "PE": op.pe}
    return dot_product_kernel(layer, tiles, sizes | {"VECTORS": vector_count(op.in_streams[0])})
