"""How many beats each stream of the HLS design holds.

The graph's FIFO depths are exact for our Verilog's timing, and Vitis schedules otherwise. So the
rule here is free of deadlock under any timing: a stream that enters a join, with a fork somewhere
before it, holds a whole frame. Such a stream never blocks its writer during a frame. Cut them all,
and what is left has no two paths between any two layers, so no ring of waits can close.
"""

from leeboard.hardware.design import Design
from leeboard.ops.finn.plumbing import Fifo

# Two beats let both ends of a stream run every cycle; two more absorb a pipeline's restart.
SLACK = 4


def stream_depths(design: Design) -> dict[str, int]:
    """The depth of each link, by tensor name."""
    depths = {link.tensor: SLACK for link in design.links}
    after_fork: set[str] = set()
    for layer in design.layers:
        reads, writes = design.links_into(layer), design.links_from(layer)
        forked = [link for link in reads if link.tensor in after_fork]
        if forked or len(writes) > 1:
            after_fork.update(link.tensor for link in writes)
        if isinstance(layer.op, Fifo):
            depths[writes[0].tensor] += max(layer.op.depth, 0)
        if len(reads) > 1:
            for link in forked:
                depths[link.tensor] = max(depths[link.tensor], link.stream.beats)
    return depths
