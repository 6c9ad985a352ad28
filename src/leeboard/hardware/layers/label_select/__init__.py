"""The indices of the largest elements."""

from leeboard.ops.finn.reductions import LabelSelect

OP = LabelSelect
