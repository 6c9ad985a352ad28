"""Zero padding of an image."""

from leeboard.ops.finn.image import Padding

OP = Padding
