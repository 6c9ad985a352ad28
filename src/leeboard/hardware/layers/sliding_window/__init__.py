"""The line buffer that turns an image into windows."""

from leeboard.ops.finn.image import SlidingWindow

OP = SlidingWindow
