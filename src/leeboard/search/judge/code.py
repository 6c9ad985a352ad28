"""Where a pass's code is, and which code is a library's."""

import functools
import sysconfig
from types import CodeType, FunctionType

from leeboard.passes.base import Pass
from leeboard.passes.foreign import ForeignPass


def target_of(subject: Pass | ForeignPass) -> object:
    """What the pass's author wrote: an object, a function or a `functools.partial`."""
    return subject.target if isinstance(subject, ForeignPass) else subject


def home_module(subject: Pass | ForeignPass) -> str:
    target = target_of(subject)
    return str(getattr(getattr(target, "func", target), "__module__", ""))


def code_objects(function: FunctionType) -> list[CodeType]:
    """A function's own code, then that of the functions and comprehensions in it."""
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    return codes


def is_library(path: str) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return path.startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    return (*(sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib")), "<frozen")
