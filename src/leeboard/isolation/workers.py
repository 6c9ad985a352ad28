"""Calls in forked processes, which may hang, crash or eat memory without harm to the caller.

Importing onnx costs a second or more, so each call is forked from a parent that has done it.
"""

import ctypes
import faulthandler
import gc
import mmap
import os
import pickle
import re
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Generic, Literal, NoReturn, TypeVar

from leeboard.isolation.frames import Frame, module_of
from leeboard.isolation.time_limits import Deadline
from leeboard.support.errors import LeeboardError

T = TypeVar("T")
Cause = Literal["hang", "memory", "crash", "raised"]

_FIRST_LIMIT = 30.0
_LONGEST_NAP = 0.05
_GRACE = 0.5
_PR_SET_PDEATHSIG = 1
# Ctrl-C kills a worker, so a `KeyboardInterrupt` in it was raised by the code under test.
_INTERRUPTED = 130
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)


@dataclass(frozen=True)
class Death:
    """How a call ended without a result. `stack` is innermost first; `note` is its last one."""

    cause: Cause
    detail: str
    stack: tuple[Frame, ...] = ()
    note: bytes = b""


class Watch:
    """A call's line to its parent: how long its next step may take, and what that step is on."""

    def __init__(self) -> None:
        self.deadline, self.note = Deadline(_FIRST_LIMIT), tempfile.TemporaryFile()  # noqa: SIM115

    def allow(self, cpu_seconds: float, note: bytes | None = None) -> None:
        self.deadline.set(cpu_seconds)
        if note is not None:
            os.pwrite(self.note.fileno(), note, 0)
            os.ftruncate(self.note.fileno(), len(note))


Call = Callable[[Watch], T]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(frozen=True)
class Pool:
    """Runs `jobs` calls at once; each may grow by `megabytes`.

    A worker leads a process group, so that what it starts ends with it. Those of a `nested` pool
    stay in the group of the worker that made them.
    """

    jobs: int = 1
    megabytes: int = 2048
    nested: bool = False

    def __post_init__(self) -> None:
        if not hasattr(os, "fork"):
            raise LeeboardError("this command needs fork()", "run it on Linux, macOS or WSL")

    def call(self, call: Call[T]) -> T | Death:
        return self.map([call])[0]

    def map(self, calls: Sequence[Call[T]]) -> list[T | Death]:
        results = dict(self.as_completed(calls))
        return [results[index] for index in range(len(calls))]

    def as_completed(self, calls: Sequence[Call[T]]) -> Iterator[tuple[int, T | Death]]:
        waiting = deque(enumerate(calls))
        running: dict[int, _Worker[T]] = {}
        started = time.monotonic()
        try:
            while waiting or running:
                while waiting and len(running) < self.jobs:
                    index, call = waiting.popleft()
                    with _uninterrupted():
                        running[index] = _Worker(call, self)
                    started = time.monotonic()
                time.sleep(min(0.001 + (time.monotonic() - started) / 20, _LONGEST_NAP))
                for index in [index for index, worker in running.items() if worker.has_ended()]:
                    yield index, running.pop(index).result()
        finally:
            with _uninterrupted():
                for worker in running.values():
                    worker.abandon()


class _Worker(Generic[T]):
    def __init__(self, call: Call[T], pool: Pool) -> None:
        self._pool, self._watch = pool, Watch()
        self._result, self._stack = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self._most_bytes = _resident_bytes(os.getpid()) + pool.megabytes * 2**20
        self._stopped: tuple[Cause, float] | None = None
        self._status: int | None = None
        self._pid = os.fork()
        if self._pid == 0:
            self._serve(call)
        if not pool.nested:
            with suppress(OSError):
                os.setpgid(self._pid, self._pid)

    def has_ended(self) -> bool:
        with _uninterrupted():
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
                self._kill_group()
                return True
        if self._stopped is not None:
            if time.monotonic() > self._stopped[1]:
                os.kill(self._pid, signal.SIGKILL)
        elif _resident_bytes(self._pid) > self._most_bytes:
            self._stop("memory")
        elif self._watch.deadline.is_overdue(self._pid):
            self._stop("hang")
        return False

    def abandon(self) -> None:
        if self._status is None:
            self._kill_group()
            os.kill(self._pid, signal.SIGKILL)
            os.waitpid(self._pid, 0)
        self._close()

    def result(self) -> T | Death:
        note, raw, dump = self._close()
        if self._status == 0 and raw:
            found: T = pickle.loads(raw)
            return found
        places = [place for place in _FRAME.findall(os.fsdecode(dump)) if os.path.isfile(place[0])]
        stack = tuple(Frame(module_of(file), file, int(line)) for file, line in places)
        status = self._status or 0
        if self._stopped and self._stopped[0] == "memory":
            return Death("memory", f"took more than {self._pool.megabytes} MB", stack, note)
        if self._stopped or status == -signal.SIGPROF:
            return Death("hang", "does not return", stack, note)
        if raw and status > 0:
            cause: Cause = "crash" if status == _INTERRUPTED else "raised"
            return Death(cause, raw.decode(errors="replace"), stack, note)
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Death("crash", f"ended the interpreter ({how})", stack, note)

    def _close(self) -> list[bytes]:
        """What the worker left in its note, its result and its stack."""
        return [_drain(file) for file in (self._watch.note, self._result, self._stack)]

    def _stop(self, cause: Cause) -> None:
        """On this signal a worker writes its stack, and then dies."""
        self._stopped = cause, time.monotonic() + _GRACE
        os.kill(self._pid, signal.SIGPROF)

    def _kill_group(self) -> None:
        if not self._pool.nested:
            with suppress(OSError):
                os.killpg(self._pid, signal.SIGKILL)

    def _serve(self, call: Call[T]) -> NoReturn:
        status = 1
        try:
            self._detach()
            self._watch.allow(_FIRST_LIMIT)
            raw = pickle.dumps(call(self._watch))
            self._result.write(raw)
            status = 0
        except BaseException as error:  # nothing may unwind into the parent's code
            status = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
            self._result.write(f"raised {type(error).__name__}: {error}".encode(errors="replace"))
        finally:
            with suppress(Exception):
                self._result.flush()
            os._exit(status)

    def _detach(self) -> None:
        # A collection would touch, and so copy, every page that is shared with the parent.
        gc.freeze()
        if not self._pool.nested:
            os.setpgid(0, 0)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        # By descriptor, so that what C code and subprocesses print is dropped too.
        void = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(void, descriptor)
        sys.stdout = sys.stderr = os.fdopen(void, "w", errors="replace")
        faulthandler.unregister(signal.SIGPROF)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPROF):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        faulthandler.enable(self._stack, all_threads=False)
        faulthandler.register(signal.SIGPROF, self._stack, all_threads=False, chain=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits until the block ends, so that no process is made and then not known of."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _drain(file: IO[bytes]) -> bytes:
    with file:
        file.seek(0)
        return file.read()


def _resident_bytes(pid: int) -> int:
    """A process's memory; 0 where there is no /proc."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except (OSError, IndexError):
        return 0
