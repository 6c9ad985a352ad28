"""Whose code a frame runs: a pass's own, the framework's around it, or a library's."""

import os
import re
import sys
import traceback
from collections.abc import Iterable
from inspect import iscode
from itertools import takewhile
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

from leeboard.graph.traversal import breadth_first

# These carry out what a pass asks. Our own passes, in the folder of their stage, are no part of it.
_FRAMEWORK = re.compile(
    r"leeboard\b(?!\.passes\.\w+\.)"
    r"|qonnx\.(core|util|custom_op\.base|custom_op\.registry|transformation\.base)\b"
)
_LIBRARIES = sys.stdlib_module_names | {
    *("google", "numpy", "scipy", "networkx", "toposort", "ml_dtypes"),
    *("onnx", "onnx_ir", "onnx_graphsurgeon", "onnxruntime", "onnxscript"),
}
_STDLIB = (os.path.dirname(os.__file__) + os.sep, "<frozen")
# Before 1.25, numpy compiles a wrapper for each of its functions, in no file and no module.
_NUMPYS_WRAPPERS = "<__array_function__"


class Frame(NamedTuple):
    module: str
    file: str
    line: int


def frames_of(error: BaseException) -> list[Frame]:
    """The frames of an error's traceback, innermost first."""
    return [
        Frame(str(frame.f_globals.get("__name__")), frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
    ][::-1]


def module_of(file: str) -> str:
    """The name of the module in a file, from the packages that it lies in."""
    packages = takewhile(lambda folder: (folder / "__init__.py").is_file(), Path(file).parents)
    return ".".join([Path(file).stem, *(folder.name for folder in packages)][::-1])


def is_installed(file: str | Path) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    in_package = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return in_package or str(file).startswith(_STDLIB)


def is_library(module: str) -> bool:
    """Whether a module only does what it is told to, whichever pass calls it."""
    return module.partition(".")[0] in _LIBRARIES or bool(_FRAMEWORK.match(module))


def is_own(module: str, home: str, file: str | None = None) -> bool:
    """Whether a module is the code of a pass that is defined in the module `home`."""
    if _FRAMEWORK.match(module):
        return module == home
    file = file or getattr(sys.modules.get(module), "__file__", None) or "<frozen"
    if module.partition(".")[0] == home.partition(".")[0]:
        return True
    return not is_installed(file) and not file.startswith(_NUMPYS_WRAPPERS)


def own_line(stack: Iterable[Frame], home: str) -> str | None:
    """The first `file:line` of `stack` that is in the pass's own code."""
    own = (frame for frame in stack if frame.line and is_own(frame.module, home, frame.file))
    return next((f"{frame.file}:{frame.line}" for frame in own), None)


def code_objects(function: FunctionType) -> list[CodeType]:
    """A function's own code, then that of the functions and comprehensions in it."""
    return breadth_first([function.__code__], lambda code: filter(iscode, code.co_consts))
