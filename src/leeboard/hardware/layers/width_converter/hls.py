"""The HLS kernel of the width converter."""

import math

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel
from leeboard.ops.finn.plumbing import WidthConverter


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, WidthConverter)
    if any(stream.size % stream.lanes for stream in (*op.in_streams, *op.out_streams)):
        raise op.invalid(f"{list(op.shape)} is no whole number of beats on both sides")
    return Kernel({"CHUNK_BITS": math.gcd(op.in_width, op.out_width), "CYCLES": op.cycles})
