"""Stopping a transformation that would run for ever."""

import signal
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import xxhash

from leeboard.diagnostics.codes.passes import NeverSettles
from leeboard.diagnostics.finding import Finding
from leeboard.isolation.tracer import is_library

_ROUNDS_A_NODE = 20
_REPEATS = 10
_FIX = "report a change only when the graph has changed, and do not match your own result"


class Capped:
    """Stands in for a transformation in qonnx's loop over `apply`, and ends a loop that is endless.

    The transformation itself is not touched, since FINN pickles it for its worker processes.
    """

    def __init__(self, transformation: Any, on_endless: Callable[[Finding], None]) -> None:
        self.transformation = transformation
        self._on_endless = on_endless
        self._rounds = self._nodes = 0
        self._seen: Counter[int] = Counter()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("transformation"), name)

    def apply(self, model: Any) -> tuple[Any, bool]:
        if self._rounds == 0:
            self._nodes = len(model.graph.node) + 10
        model, changed = self.transformation.apply(model)
        self._rounds += 1
        if changed and (why := self._endless(model)):
            self._on_endless(self._finding(why))
            changed = False
        if not changed:
            # qonnx may go on to a subgraph with us.
            self._rounds = 0
            self._seen.clear()
        return model, changed

    def _endless(self, model: Any) -> str | None:
        # One rewrite a round is common, so the states are not compared until that could be over.
        if self._rounds <= self._nodes:
            return None
        if self._rounds > _ROUNDS_A_NODE * self._nodes:
            return f"it still reported a change after {self._rounds} rounds"
        state = xxhash.xxh3_64_intdigest(model.model.SerializeToString())
        self._seen[state] += 1
        if self._seen[state] < _REPEATS:
            return None
        if len(self._seen) == 1:
            return "it keeps reporting a change while it changes nothing"
        return "it keeps undoing its own changes"

    def _finding(self, why: str) -> Finding:
        name = type(self.transformation).__name__
        code = getattr(self.transformation.apply, "__code__", None)
        source = f"{code.co_filename}:{code.co_firstlineno}" if code else None
        message = f"{name} never settles: {why}"
        return NeverSettles.finding(message, pass_name=name, source=source, fix=_FIX)


class OutOfTime(BaseException):
    """Not an `Exception`, which the endless loop might catch."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@contextmanager
def time_limit(seconds: float | None, name: str) -> Iterator[None]:
    """Raise `OutOfTime` in a block that runs too long. Signals reach only the main thread."""
    if not seconds or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(_signal: int, frame: FrameType | None) -> None:
        own = (
            f"{f.f_code.co_filename}:{n}"
            for f, n in traceback.walk_stack(frame)
            if not is_library(f)
        )
        message = f"{name} was still running after {seconds:g} s"
        raise OutOfTime(NeverSettles.finding(message, pass_name=name, source=next(own, None)))

    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
