"""Finding the least depth of one FIFO in few trials.

The cycles by which a frame overruns fall almost linearly with the depth, so the last two refusals
point at the answer. Where they do not, the search gallops and bisects.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from leeboard.hardware.sizing.cycles import Cycle

_MOST_GROWTH = 16


def least_depth(
    refuse: Callable[[int], Cycle | None], limit: Fraction, start: int, enough: int | None
) -> int:
    """The least depth from `start` on that is not refused. `enough` is known not to be.

    The last depth to be refused, if any is, is one less than the result.
    """
    refused, depth = start - 1, start
    overrun = root = None
    while enough is None or enough - refused > 1:
        if (cycle := refuse(depth)) is None:
            enough = depth
        else:
            before, overrun = overrun, cycle.period and cycle.period - limit
            root = None
            if before and overrun and before > overrun:
                root = depth + math.ceil(overrun * (depth - refused) / (before - overrun))
            refused = depth
        if enough is None or (refused == start and enough > start + 2):
            gallop = start + 4 * (refused - start)
            depth = min(root, _MOST_GROWTH * refused) if root else max(gallop, refused + 1)
        elif root and root <= enough:
            depth = min(root, enough - 1)
        else:
            depth = (refused + enough) // 2
    return enough
