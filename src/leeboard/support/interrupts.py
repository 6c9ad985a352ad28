"""SIGTERM and SIGHUP as exceptions, so that programs are stopped and partial files removed.

A forked child gets the usual meaning back. A handler in Python runs only between instructions, so
a child that was about to wait on a lock would sleep through the signal. `multiprocessing.Pool`,
which qonnx uses, ends its workers by SIGTERM at just that moment, and then waits for them.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

_ENDINGS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_thread = threading.local()


@contextmanager
def endings_as_interrupts() -> Iterator[None]:
    """A block in which either signal raises `KeyboardInterrupt`, unless it was ignored."""
    _spare_children()
    with ExitStack() as undo:
        for number in _ENDINGS:
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                before = signal.signal(number, signal.default_int_handler)
                undo.callback(signal.signal, number, before)
        yield


@cache
def _spare_children() -> None:
    if hasattr(os, "fork"):
        os.register_at_fork(before=_hold, after_in_parent=_release, after_in_child=_reset)


def _hold() -> None:
    """Python forgets a signal that a child takes before it is set up, so the signal must wait."""
    _thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDINGS)


def _release() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _thread.mask)


def _reset() -> None:
    for number in _ENDINGS:
        if signal.getsignal(number) is signal.default_int_handler:
            signal.signal(number, signal.SIG_DFL)
    _release()
