"""Thresholds that stand alone."""

from leeboard.ops.finn.matrix import Thresholding

OP = Thresholding
