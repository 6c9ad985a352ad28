"""A first-in, first-out buffer."""

from leeboard.ops.finn.plumbing import Fifo

OP = Fifo
