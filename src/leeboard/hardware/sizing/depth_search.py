"""Finding the least depth of one FIFO in few trials.

The cycles by which a frame overruns fall almost linearly with the depth, so a refusal points at
the answer. Where none does, the search gallops and bisects.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from leeboard.hardware.sizing.cycles import Cycle

# After this many trials, every other one gallops or bisects, wherever the refusals point.
_PATIENCE = 16
_MOST_GROWTH = 16
# A refusal that points too far mostly does so by no more than this many slots.
_RETREATS = 1
# Beyond this many slots the gallop slows down, as a deadlock shows early in a frame and is cheap.
_DEEP = 1024


def least_depth(
    refuse: Callable[[int], Cycle | None],
    limit: Fraction,
    start: int,
    enough: int | None,
    gain: Callable[[Cycle], Fraction] | None = None,
) -> int:
    """The least depth from `start` on that is not refused. `enough` is known not to be.

    `gain` estimates the cycles a frame that one more slot takes off a cycle. Two refusals with the
    same estimate, or with none, measure it. The last depth to be refused, if any is, is one less
    than the result.
    """
    refused, depth, trials = start - 1, start, 0
    overrun = estimate = None
    retreats = 0
    while enough is None or enough - refused > 1:
        root = None
        if (cycle := refuse(depth)) is None:
            enough = depth
        else:
            before, overrun = overrun, cycle.period and cycle.period - limit
            if overrun:
                trials += 1
                earlier, estimate = estimate, gain and gain(cycle)
                slope = estimate
                if before and earlier == estimate and before > overrun:
                    slope = (before - overrun) / (depth - refused)
                    slope = max(slope, overrun / (_MOST_GROWTH * depth))
                root = slope and depth + math.ceil(overrun / slope)
            refused = depth
        if root and enough is not None and root > enough + 1:
            root = None  # the overrun falls in a step somewhere, which only bisection finds
        if root and (trials < _PATIENCE or trials % 2):
            # A refusal costs less than an acceptance, and the one just below the answer is needed.
            depth = max(refused + 1, min(root, enough or root) - 1)
            retreats = _RETREATS if enough is None or root < enough else 0
        elif enough is None:
            depth = refused + max(1, 3 * run if (run := refused - start) < _DEEP else run // 6)
        elif cycle is None and retreats:
            depth, retreats = enough - 1, retreats - 1
        else:
            depth, retreats = (refused + enough) // 2, 0
    return enough
