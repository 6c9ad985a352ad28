"""The maximum or the sum of each window."""

from leeboard.ops.finn.reductions import Pool

OP = Pool
