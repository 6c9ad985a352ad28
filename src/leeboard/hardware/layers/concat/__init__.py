"""Joining streams along the channels."""

from leeboard.ops.finn.plumbing import Concat

OP = Concat
