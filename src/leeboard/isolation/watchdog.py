"""Stopping a call that does not return, in the thread that made it."""

import ctypes
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_TICK = 0.05
# A call that waits gets this many times its limit on the clock. It uses less than this share of a
# core, which tells it from one that is slow because the machine is busy.
_PATIENCE, _LEAST_PATIENCE, _IDLE_SHARE = 5, 10.0, 0.02
_MOST_IMPORTING = 60.0


class OverdueError(BaseException):
    """Not an `Exception`, so that a pass's own `except Exception` does not swallow it."""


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
        is_late = self._waited > self._patience and self._used < _IDLE_SHARE * self._waited
        return self._used > self._limit or is_late


def _open_imports(frame: FrameType | None) -> int:
    stack = traceback.walk_stack(frame) if frame else ()
    return sum(each.f_code.co_name == "_find_and_load" for each, _ in stack)


@contextmanager
def time_limit(cpu_seconds: float) -> Iterator[None]:
    """Raise `OverdueError` in the block once it has used `cpu_seconds`, and until it gives up."""
    has_alarm = (
        hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    )
    with (_alarm if has_alarm else _watcher)(_Meter(cpu_seconds)):
        yield


@contextmanager
def _alarm(meter: _Meter) -> Iterator[None]:
    """A signal also ends a sleep. Another user of the alarm, such as pytest-timeout, is resumed."""
    armed = True

    def check(_signal: int, frame: FrameType | None) -> None:
        if armed and meter.is_overdue(frame):
            raise OverdueError

    started = time.monotonic()
    handler = signal.signal(signal.SIGALRM, check)
    left, interval = signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)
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
def _watcher(meter: _Meter) -> Iterator[None]:
    watched, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        while not done.wait(_TICK):
            if meter.is_overdue(sys._current_frames().get(watched.value)):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(watched, ctypes.py_object(OverdueError))

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
