"""Telling a pass's refusal from its crash, and finding the line at which either happened."""

import dis
import re
import sys
from types import TracebackType

from leeboard.isolation.watchdog import OverdueError
from leeboard.ops.base import InvalidNodeError
from leeboard.passes.base import Pass
from leeboard.passes.foreign import ForeignPass
from leeboard.search.judge.code import home_module, is_library
from leeboard.support.errors import LeeboardError

_EXPLAINS = re.compile(r"(?i)support|cannot|can't|\bonly\b|\bmust\b|expect|requir|\bneeds?\b")
# Frames of these modules carry out what a pass asks; a failure there is the pass's.
_HOSTS = (
    *(
        "leeboard.search",
        "leeboard.isolation",
        "leeboard.graph",
        "leeboard.ops",
        "qonnx.core",
        "qonnx.util.basic",
    ),
    *("leeboard.passes.base", "leeboard.passes.foreign", "leeboard.passes.rewriter"),
)


def is_refusal(error: BaseException, subject: Pass | ForeignPass) -> bool:
    """A refusal is raised on purpose, by the pass's own code, and says why."""
    if isinstance(error, NotImplementedError | LeeboardError):
        return not isinstance(error, InvalidNodeError)
    last = _entries(error)[-1]
    raised = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    # pytest gives a bare assertion its own text as a message.
    says_why = bool(str(error)) and not str(error).startswith("assert ")
    if not (raised and says_why and _is_own(last, subject) and isinstance(error, Exception)):
        return False
    if type(error) in (Exception, ValueError, AssertionError):
        return True
    if type(error).__module__ != "builtins":
        return True
    return type(error) in (RuntimeError, TypeError) and bool(_EXPLAINS.search(str(error)))


def source_of(error: BaseException, subject: Pass | ForeignPass) -> str | None:
    """The innermost `file:line` in the pass's own code.

    A hang is stopped anywhere in what its loop calls, so there the pass's own module comes first.
    """
    own = [entry for entry in _entries(error) if entry.tb_lineno and _is_own(entry, subject)]
    if isinstance(error, OverdueError):
        own = [entry for entry in own if _module(entry) == home_module(subject)] or own
    return f"{own[-1].tb_frame.f_code.co_filename}:{own[-1].tb_lineno}" if own else None


def _entries(error: BaseException) -> list[TracebackType]:
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    return entries


def _module(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__", ""))


def _is_own(entry: TracebackType, subject: Pass | ForeignPass) -> bool:
    module = _module(entry)
    if module.startswith(_HOSTS):
        return False
    package = home_module(subject).partition(".")[0]
    same_package = module.partition(".")[0] == package and package not in sys.stdlib_module_names
    return same_package or not is_library(entry.tb_frame.f_code.co_filename)
