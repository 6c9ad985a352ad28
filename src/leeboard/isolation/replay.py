"""Running a pass a second time without anyone noticing: no output, no files, no programs."""

import io
import logging
import os
import random
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import Any

import numpy as np

RandomState = tuple[Any, ...]

_EFFECTS = frozenset(
    {
        *("os.system", "os.exec", "os.posix_spawn", "os.spawn", "subprocess.Popen", "os.chdir"),
        *("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.link", "os.symlink", "os.truncate"),
        *("shutil.rmtree", "socket.connect"),
    }
)
_thread = threading.local()


@contextmanager
def quietly() -> Iterator[None]:
    """A block whose printing and warnings are dropped."""
    with warnings.catch_warnings(), redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


@contextmanager
def replaying(random_state: RandomState) -> Iterator[None]:
    """A block that starts from `random_state`, so that qonnx makes up the same names each time.

    Writing a file or starting a program raises in it: a replay must not synthesise anything again.
    """
    _listen()
    with quietly(), redirect_stderr(io.StringIO()), ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        undo.callback(np.random.set_state, np.random.get_state())
        undo.callback(logging.disable, logging.root.manager.disable)
        undo.callback(setattr, _thread, "replaying", getattr(_thread, "replaying", False))
        random.setstate(random_state)
        logging.disable()
        _thread.replaying = True
        yield


@cache
def _listen() -> None:
    """An audit hook stays for good, so it is added only when something has to be replayed."""
    sys.addaudithook(_refuse_effects)


def _refuse_effects(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open":
        path, _, flags = arguments
        if isinstance(path, int) or path == os.devnull or not flags & (os.O_WRONLY | os.O_RDWR):
            return
    elif event not in _EFFECTS:
        return
    if getattr(_thread, "replaying", False):
        raise PermissionError(f"{event} is refused while a pass is replayed")
