"""The HLS kernel of the vector-vector unit."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.arithmetic import dot_product_kernel
from leeboard.hardware.hls.kernel import Kernel, unsupported, vector_count
from leeboard.ops.finn.matrix import VVAU


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, VVAU)
    if op.simd != 1:
        raise unsupported(
            op, f"it takes one tap a cycle, and SIMD is {op.simd}", "raise PE instead"
        )
    tiles = layer.constants[0].reshape(-1, op.pe, op.taps).swapaxes(1, 2).reshape(-1, op.pe)
    sizes = {"CHANNELS": op.channels, "TAPS": op.taps, "PE": op.pe}
    return dot_product_kernel(layer, tiles, sizes | {"PIXELS": vector_count(op.in_streams[0])})
