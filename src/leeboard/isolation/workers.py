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
import struct
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, Generic, Literal, NamedTuple, NoReturn, TypeVar

from leeboard.support.errors import LeeboardError

T = TypeVar("T")
Cause = Literal["hang", "memory", "crash", "raised"]

DEFAULT_MEGABYTES = 2048
# A call that waits uses no CPU; it gets this many times its limit on the clock.
_PATIENCE = 10
# One that waits for no process of its own, with less than this share of a core, gets far less.
ASLEEP, _LONGEST_SLEEP = 0.02, 8.0
_FIRST_LIMIT = 30.0
_LONGEST_NAP = 0.05
_GRACE = 0.5
_PR_SET_PDEATHSIG = 1
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_WARM = ("onnxruntime", "networkx", "qonnx.core.modelwrapper", "leeboard.search")


class Frame(NamedTuple):
    file: str
    line: int
    function: str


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
        self._deadline = mmap.mmap(-1, 8)
        self._note = _scratch_file()
        self._set_deadline(_FIRST_LIMIT * _PATIENCE)

    def allow(self, cpu_seconds: float, note: bytes | None = None) -> None:
        """The kernel keeps this timer, so it also ends a call that is stuck in C."""
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        self._set_deadline(cpu_seconds * _PATIENCE)
        if note is not None:
            os.pwrite(self._note.fileno(), note, 0)
            os.ftruncate(self._note.fileno(), len(note))

    @property
    def deadline(self) -> float:
        return float(struct.unpack("d", self._deadline)[0])

    def close(self) -> bytes:
        self._deadline.close()
        return _drain(self._note)

    def _set_deadline(self, seconds: float) -> None:
        struct.pack_into("d", self._deadline, 0, time.monotonic() + seconds)


Call = Callable[[Watch], T]


def warm_up() -> None:
    """Load what every worker needs. No runtime session is made: its threads would not fork."""
    for module in _WARM:
        import_module(module)
    import_module("leeboard.diagnostics.code").all_codes()
    import_module("onnx.defs").has("Relu")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(frozen=True)
class Pool:
    """Runs `jobs` calls at once; each may grow by `megabytes`.

    A worker leads a process group, so that what it starts ends with it. Those of a `nested` pool
    stay in the group of the worker that made them.
    """

    jobs: int = 1
    megabytes: int = DEFAULT_MEGABYTES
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
        self._result, self._stack = _scratch_file(), _scratch_file()
        self._most_bytes = _resident_bytes(os.getpid()) + pool.megabytes * 2**20
        self._stopped: tuple[Cause, float] | None = None
        self._status: int | None = None
        # When it was last seen at work, its CPU time then, and the deadline of that step.
        self._awake, self._used, self._step = time.monotonic(), 0.0, 0.0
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
        elif time.monotonic() > self._watch.deadline or self._sleeps_on():
            self._stop("hang")
        return False

    def _sleeps_on(self) -> bool:
        (state, used), now = _activity(self._pid), time.monotonic()
        step = self._watch.deadline
        if used is None or step != self._step or used - self._used > _LONGEST_SLEEP * ASLEEP:
            self._awake, self._used, self._step = now, used or self._used, step
        return state == "S" and now - self._awake > _LONGEST_SLEEP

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
        stack = tuple(Frame(file, int(line), name) for file, line, name in _FRAME.findall(dump))
        status = self._status or 0
        if self._stopped and self._stopped[0] == "memory":
            return Death("memory", f"took more than {self._pool.megabytes} MB", stack, note)
        if self._stopped or status == -signal.SIGPROF:
            return Death("hang", "does not return", stack, note)
        if raw and status > 0:
            return Death("raised", raw.decode(errors="replace"), stack, note)
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return Death("crash", f"ended the interpreter ({how})", stack, note)

    def _close(self) -> tuple[bytes, bytes, str]:
        dump = _drain(self._stack).decode(errors="replace")
        return self._watch.close(), _drain(self._result), dump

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


def _scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile()


def _drain(file: IO[bytes]) -> bytes:
    with file:
        file.seek(0)
        return file.read()


def _resident_bytes(pid: int) -> int:
    """0 where there is no /proc."""
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
    except (OSError, IndexError):
        return 0


def _activity(pid: int) -> tuple[str, float | None]:
    """A process's state and CPU seconds; None if it has children, or where there is no /proc."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if any((task / "children").read_text() for task in Path(f"/proc/{pid}/task").iterdir()):
            return state, None
    except (OSError, ValueError):
        return "", None
    return state, sum(map(int, fields[10:14])) / os.sysconf("SC_CLK_TCK")
