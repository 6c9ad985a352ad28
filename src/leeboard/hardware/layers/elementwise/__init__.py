"""Adding, subtracting or multiplying by a per-channel constant or a second stream."""

from leeboard.ops.finn.elementwise import Elementwise

OP = Elementwise
