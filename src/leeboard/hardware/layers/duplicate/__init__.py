"""A fork: one stream copied to several."""

from leeboard.ops.finn.plumbing import Duplicate

OP = Duplicate
