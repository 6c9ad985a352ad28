"""The judge in a worker, which tells its parent which graph it is on."""

import os
import time
from functools import partial
from pathlib import Path
from typing import Any

from leeboard.graph.bridges import freeze
from leeboard.isolation.own_code import Line
from leeboard.isolation.time_limits import is_asleep, time_for
from leeboard.isolation.workers import Pool, Watch
from leeboard.lint.records import Order
from leeboard.search import Judge, Verdict
from leeboard.search.judge.running import serialised

# The least CPU seconds for a graph that has a process of its own, and for the work between graphs.
_SHORT_LIMIT, _BETWEEN_GRAPHS = 2.5, 90.0
# Seconds on the clock for all the calls that hang asleep.
_MOST_WAITED = 10.0


def cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    return sum(os.times()[:4])


class WatchedJudge(Judge):
    """A judge that keeps the lines that all its graphs have `reached`.

    With a `pool`, each graph gets a process, so that a fatal one is shrunk like any other.
    The engine's budget counts neither waiting nor other processes. Once those have taken too
    long, the judge `is_spent`: it runs the pass no more, and tells of no change.
    """

    def __init__(self, order: Order, watch: Watch, pool: Pool | None) -> None:
        files = {Path(file) for file, _ in order.focus}
        super().__init__(order.spec, order.allow, strict=order.strict, files=files)
        self.watch, self.pool = watch, pool
        self.reached: set[Line] = set()
        self.count = 0
        self._deadline = float("inf")
        self._hung_seconds = 0.0

    @property
    def is_spent(self) -> bool:
        return self._hung_seconds > _MOST_WAITED or cpu_seconds() > self._deadline

    def grant(self, seconds: float) -> None:
        """Start afresh, with this much CPU time."""
        self._deadline, self._hung_seconds = cpu_seconds() + seconds, 0.0

    def judge(self, model: object, **options: Any) -> Verdict:
        if self.is_spent:
            return Verdict("idle")
        frozen = freeze(model)
        raw = serialised(frozen)
        self.watch.allow(time_for(frozen), raw)
        clock, cpu = time.monotonic(), cpu_seconds()
        judged = partial(super().judge, frozen, **options)
        limit = time_for(frozen, _SHORT_LIMIT)
        verdict = self.in_worker(self.pool, limit, judged) if self.pool else judged()
        waited, worked = time.monotonic() - clock, cpu_seconds() - cpu
        self.watch.allow(time_for(frozen, _BETWEEN_GRAPHS), b"")
        self.count += 1
        self.reached.update((file, line) for file, _, line in verdict.arcs)
        if verdict.outcome == "crashed" and is_asleep(worked, waited):
            self._hung_seconds += waited
        return verdict
