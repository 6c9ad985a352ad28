"""The sum of each channel over an image."""

from leeboard.ops.finn.reductions import GlobalAccPool

OP = GlobalAccPool
