"""Regrouping a stream into beats of another width."""

from leeboard.ops.finn.plumbing import WidthConverter

OP = WidthConverter
