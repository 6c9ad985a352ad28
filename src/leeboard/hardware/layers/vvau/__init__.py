"""The vector-vector unit of a depthwise convolution."""

from leeboard.ops.finn.matrix import VVAU

OP = VVAU
