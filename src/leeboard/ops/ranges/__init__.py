"""Range analysis: the values that each tensor can take, channel by channel.

Bounds always hold. Whether they are also reached is tracked apart, as `Reach`, because only a
value that is reached can show that a datatype is too narrow.
"""

from leeboard.ops.ranges.analysis import GraphRanges, graph_ranges, node_ranges
from leeboard.ops.ranges.interval import Misfit, Range, Reach
from leeboard.ops.ranges.site import Operand

__all__ = ["GraphRanges", "Misfit", "Operand", "Range", "Reach", "graph_ranges", "node_ranges"]
