"""Nearest-neighbour upsampling by whole factors."""

from leeboard.ops.finn.image import Upsample

OP = Upsample
