"""Time limits, in CPU seconds so that a busy machine breaks none.

`time_limit` stops Python code from inside its process. A `Deadline` is the outer guard, by which a
worker's parent ends what that cannot stop: a call that is stuck in C.
"""

import ctypes
import mmap
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import FrameType

from leeboard.graph.frozen import FrozenModel

_TICK = 0.05
# A call that waits uses no CPU, so it gets a multiple of its limit on the clock.
_PATIENCE, _LEAST_PATIENCE, _OUTER_PATIENCE = 5, 10.0, 10
# A worker that sleeps, and waits for no process of its own, gets only this long.
_LONGEST_SLEEP = 8.0
_MOST_IMPORTING = 60.0

_Check = Callable[[FrameType | None], bool]


def size_allowance(model: FrozenModel) -> float:
    """The CPU seconds that a call gets for a model's nodes and constants, on top of its base."""
    elements = sum(constant.size for _, constant in model.graph.initializers)
    return 0.002 * len(model.graph.nodes) ** 2 + 30.0 * elements / 1e6


def time_for(model: FrozenModel, least: float = 15.0) -> float:
    """The CPU seconds for a worker to judge a pass on a model, which takes several calls."""
    return least + 5 * size_allowance(model)


def is_asleep(used: float, waited: float) -> bool:
    """Whether a call used too little of a core to be slow only because the machine is busy."""
    return used < 0.02 * waited


class OverdueError(BaseException):
    """A call ran past its limit. It is no `Exception`, which the pass itself might catch."""


class _Meter:
    """The time that a call has used. Its imports do not count, within reason: they are not made
    again, and one that was interrupted would leave its package half loaded.
    """

    def __init__(self, cpu_seconds: float) -> None:
        self._limit, self._outer_imports = cpu_seconds, _open_imports(sys._getframe())
        self._patience = max(_PATIENCE * cpu_seconds, _LEAST_PATIENCE)
        self._cpu, self._clock = time.process_time(), time.monotonic()
        self._used = self._waited = self._importing = 0.0

    def is_overdue(self, frame: FrameType | None) -> bool:
        """`frame` is where the call is now; the time since the last look is put down to that."""
        cpu, clock = time.process_time(), time.monotonic()
        used, waited = cpu - self._cpu, clock - self._clock
        self._cpu, self._clock = cpu, clock
        if _open_imports(frame) > self._outer_imports and self._importing < _MOST_IMPORTING:
            self._importing += waited
            return False
        self._used, self._waited = self._used + used, self._waited + waited
        is_late = self._waited > self._patience and is_asleep(self._used, self._waited)
        return self._used > self._limit or is_late


def _open_imports(frame: FrameType | None) -> int:
    stack = traceback.walk_stack(frame) if frame else ()
    return sum(each.f_code.co_name == "_find_and_load" for each, _ in stack)


def time_limit(seconds: float, *, on_clock: bool = False) -> AbstractContextManager[None]:
    """Raise `OverdueError` in the block once it has used `seconds`, and until it gives up.

    They are CPU seconds unless `on_clock`, which is for a timeout that the user chose.
    """
    in_main = threading.current_thread() is threading.main_thread()
    guard = _alarm if in_main and hasattr(signal, "setitimer") else _watcher
    return guard(seconds, lambda _: True) if on_clock else guard(_TICK, _Meter(seconds).is_overdue)


@contextmanager
def _alarm(tick: float, is_overdue: _Check) -> Iterator[None]:
    """A signal also ends a sleep. Another user of the alarm, such as pytest-timeout, is resumed."""
    armed = True

    def check(_signal: int, frame: FrameType | None) -> None:
        # The line tracer also runs in finalisers, which would swallow the error.
        is_tracing = frame and frame.f_globals.get("__name__") == "leeboard.isolation.own_code"
        if armed and is_overdue(frame) and not is_tracing:
            raise OverdueError

    started = time.monotonic()
    handler = signal.signal(signal.SIGALRM, check)
    left, interval = signal.setitimer(signal.ITIMER_REAL, tick, tick)
    try:
        yield
    finally:
        armed = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if left:
            left = max(left - (time.monotonic() - started), 0.001)
            signal.setitimer(signal.ITIMER_REAL, left, interval)


@contextmanager
def _watcher(tick: float, is_overdue: _Check) -> Iterator[None]:
    watched, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        while not done.wait(tick):
            if is_overdue(sys._current_frames().get(watched.value)):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(watched, ctypes.py_object(OverdueError))

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Deadline:
    """How long a forked process may take over its present step. It sets that; its parent looks."""

    def __init__(self, cpu_seconds: float) -> None:
        # An item of a view is stored in one write. `struct.pack_into` clears its bytes first, and
        # a parent that read them then would find the process overdue.
        self._end = memoryview(mmap.mmap(-1, 8)).cast("d")
        self._end[0] = time.monotonic() + cpu_seconds * _OUTER_PATIENCE
        # When the process was last seen at work, its CPU time then, and the end of that step.
        self._awake, self._used, self._step = time.monotonic(), 0.0, 0.0

    def set(self, cpu_seconds: float) -> None:
        """The kernel keeps this timer, and sends SIGPROF when it runs out."""
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        self._end[0] = time.monotonic() + cpu_seconds * _OUTER_PATIENCE

    def is_overdue(self, pid: int) -> bool:
        """Whether the process is past its time on the clock, or has slept too long."""
        (state, used), now, end = _activity(pid), time.monotonic(), self._end[0]
        if used is None or end != self._step or not is_asleep(used - self._used, _LONGEST_SLEEP):
            self._awake, self._used, self._step = now, used or self._used, end
        return now > end or (state == "S" and now - self._awake > _LONGEST_SLEEP)


def _activity(pid: int) -> tuple[str, float | None]:
    """A process's state and CPU seconds; None if it has children, or where there is no /proc."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if any((task / "children").read_text() for task in Path(f"/proc/{pid}/task").iterdir()):
            return state, None
    except (OSError, ValueError):
        return "", None
    return state, sum(map(int, fields[10:14])) / os.sysconf("SC_CLK_TCK")
