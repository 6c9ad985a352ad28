"""The matrix-vector unit, with or without fused thresholds."""

from leeboard.ops.finn.matrix import MVAU

OP = MVAU
