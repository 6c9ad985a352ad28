"""The HLS kernel of the sliding window."""

from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Buffer, Kernel, storage, unsupported
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.windows import window_count


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, SlidingWindow)
    if op.parallel_window:
        raise unsupported(op, "it sends one tap a cycle", "set parallel_window to 0")
    fitting = tuple(map(window_count, op.image, op.kernel, op.stride, op.dilation))
    if op.out_image != fitting:
        raise op.invalid(f"OFMDim is {list(op.out_image)}, but {list(fitting)} windows fit")
    sizes = {"HEIGHT": op.image[0], "WIDTH": op.image[1], "FOLDS": op.channels // op.simd}
    pairs = {"KERNEL": op.kernel, "STRIDE": op.stride, "DILATION": op.dilation, "OUT": op.out_image}
    for name, (height, width) in pairs.items():
        sizes |= {f"{name}_H": height, f"{name}_W": width}
    lines = Buffer("lines", _buffered_pixels(op) * sizes["FOLDS"], storage(op))
    return Kernel(sizes | {"DEPTHWISE": op.depthwise}, buffers=(lines,))


def _buffered_pixels(op: SlidingWindow) -> int:
    """The span of a window, and room to fetch the next one while this one is sent."""
    height, width = op.image
    span = (op.kernel[0] - 1) * op.dilation[0] * width + (op.kernel[1] - 1) * op.dilation[1] + 1
    ahead = op.stride[1]
    if op.out_image[0] > 1:
        ahead = max(ahead, op.stride[0] * width - (op.out_image[1] - 1) * op.stride[1])
    return min(span + ahead, height * width)
