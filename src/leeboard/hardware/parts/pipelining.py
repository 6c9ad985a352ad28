"""How deeply a layer is pipelined, and which depth a clock needs."""

from enum import IntEnum

from leeboard.ops.finn.base import HardwareOp

# The attributes of a layer that say what it is built for. FIFOs and converters inherit them.
CLOCK, PIPELINING = "clock_ns", "pipelining"


class Pipelining(IntEnum):
    """A layer that names none is `STANDARD`, so a stored design keeps its schedules."""

    SHALLOW = 0
    STANDARD = 1
    DEEP = 2

    @property
    def word(self) -> str:
        return self.name.lower()


DEPTHS = {depth.word: depth for depth in Pipelining}
# The shortest period that each depth is trusted with. They come from the slowest ECP5, the one
# device whose timing is measured, and so err on the safe side for any other.
_LEAST_PERIOD_NS = {Pipelining.SHALLOW: 40.0, Pipelining.STANDARD: 20.0}


def pipelining_for(clock_ns: float) -> Pipelining:
    """The shallowest pipelines that meet a clock, or else the deepest."""
    meeting = (depth for depth, period in _LEAST_PERIOD_NS.items() if clock_ns >= period)
    return min(meeting, default=Pipelining.DEEP)


def clock_attributes(op: HardwareOp) -> dict[str, float | str]:
    """Those that the layer has."""
    return {name: op.node.attrs[name] for name in (CLOCK, PIPELINING) if name in op.node.attrs}
