"""Stopping a call that does not return, in the thread that made it."""

import ctypes
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK = 0.05
# A call that waits gets this many times its limit on the clock. It uses less than this share of a
# core, which tells it from one that is slow because the machine is busy.
_PATIENCE, _IDLE_SHARE = 10, 0.02


class OverdueError(BaseException):
    """Not an `Exception`, so that a pass's own `except Exception` does not swallow it."""


@contextmanager
def time_limit(cpu_seconds: float) -> Iterator[None]:
    """Raise `OverdueError` in the block once it has used `cpu_seconds`, and until it gives up."""
    cpu, clock = time.process_time(), time.monotonic()

    def is_overdue() -> bool:
        used, waited = time.process_time() - cpu, time.monotonic() - clock
        is_waiting = waited > max(cpu_seconds, 1) * _PATIENCE and used < _IDLE_SHARE * waited
        return used > cpu_seconds or is_waiting

    has_alarm = (
        hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread()
    )
    with (_alarm if has_alarm else _watcher)(is_overdue):
        yield


@contextmanager
def _alarm(is_overdue: Callable[[], bool]) -> Iterator[None]:
    """A signal also ends a sleep. Another user of the alarm, such as pytest-timeout, is resumed."""
    armed = True

    def check(*_: object) -> None:
        if armed and is_overdue():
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
def _watcher(is_overdue: Callable[[], bool]) -> Iterator[None]:
    watched, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

    def watch() -> None:
        while not done.wait(_TICK):
            if is_overdue():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(watched, ctypes.py_object(OverdueError))

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
