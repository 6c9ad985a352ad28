"""How long a search goes on. It counts work, so that a seed gives one search on every machine."""

import math
import time
from dataclasses import dataclass

from leeboard.diagnostics.finding import Severity
from leeboard.support.errors import LeeboardError

_DRAWING_WORK = 0.2
# A pass that runs many others gets more work, as it would otherwise see too few graphs.
_MOST_WORK_A_GRAPH = 10
# Shrinking gets this share on top of the search's work, and never less than the least.
_SHRINKING_SHARE, _LEAST_SHRINKING_WORK = 0.25, 200.0
# The share of the time that goes into searching, once there is something to shrink.
_SEARCH_SHARE = 0.8
# However little time is left, the faults that were found get this long to be shrunk.
_LEAST_SHRINKING_SECONDS = 3.0


@dataclass(frozen=True)
class Budget:
    """The search ends after `examples` graphs or, if that is None, after `work`; or at the first
    finding as grave as `stop_on`. A limit of `seconds` of CPU time may cut it short.

    With 0 examples, only given models are tried, and the pass need not change any unless it
    `must_fire`.
    """

    examples: int | None = None
    seconds: float = 150.0
    stop_on: Severity | None = None
    must_fire: bool = False
    work: float = 1600.0

    def __post_init__(self) -> None:
        if (self.examples or 0) < 0 or not self.seconds > 0:
            raise LeeboardError(
                f"a budget of {self.examples} examples and {self.seconds} seconds is no budget",
                "give 0 or more examples, and more than 0 seconds",
            )


class Meter:
    """What is left of a budget. It `has_cut_short` once the time has ended anything early."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._started = budget, time.process_time()
        self._left = budget.work if budget.examples is None else math.inf
        self._end = self._started + budget.seconds
        self.has_cut_short = False

    def spend(self, work: float) -> None:
        self._left -= work

    def spend_on_drawing(self) -> None:
        self._left -= _DRAWING_WORK

    def may_search(self, drawn: int, *, has_faults: bool) -> bool:
        self._left = max(self._left, drawn < self._budget.work / _MOST_WORK_A_GRAPH)
        share = _SEARCH_SHARE if has_faults else 1
        return self._lasts(self._started + share * self._budget.seconds)

    def start_shrinking(self) -> None:
        self._left = max(_SHRINKING_SHARE * self._budget.work, _LEAST_SHRINKING_WORK)
        self._end = max(self._end, time.process_time() + _LEAST_SHRINKING_SECONDS)

    def may_shrink(self) -> bool:
        return self._lasts(self._end)

    def _lasts(self, end: float) -> bool:
        is_late = self._left > 0 and time.process_time() >= end
        self.has_cut_short |= is_late
        return self._left > 0 and not is_late
