"""Splitting a stream along the channels."""

from leeboard.ops.finn.plumbing import Split

OP = Split
