"""What a pass is likely to react to, read from its compiled code and from what that code uses."""

import functools
import re
import sys
import types
from collections import deque
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from leeboard.graph.datatypes import parse_datatype
from leeboard.isolation.frames import code_objects, is_own
from leeboard.ops.base import Op
from leeboard.ops.catalogue import kinds_with
from leeboard.ops.traits import Trait
from leeboard.passes.foreign import AnyPass, home_module, parts_of, target_of

_DEPTH = 4
_MOST_ITEMS = 20_000
_DTYPE_WORDS = {"FLOAT16": "float16", "DOUBLE": "float64", "INT64": "int64", "BOOL": "bool"}


@dataclass(frozen=True)
class Hints:
    """What a pass's code mentions.

    `words` maps each string and name to the number of calls that lead to it.
    `constants` holds its numbers and tuples of numbers, and `arguments` the strings it was given.
    """

    words: Mapping[str, int]
    constants: frozenset[Hashable]
    arguments: tuple[str, ...]

    @property
    def favoured(self) -> frozenset[Hashable]:
        near = [word for word, depth in self.words.items() if depth <= 1]
        return self.constants | {_DTYPE_WORDS.get(word, word) for word in near}

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, word) for word, depth in self.words.items() if depth <= 1)

    def interest(self, op_type: str) -> float:
        """1 for an op that the pass itself names, and less the further off the mention is."""
        spellings = (op_type, f"{op_type}_hls", f"{op_type}_rtl")
        depths = [self.words[word] for word in spellings if word in self.words]
        return 0.4 ** min(depths) if depths else 0.0


def read_hints(subject: AnyPass) -> Hints:
    target, home = target_of(subject), home_module(subject)
    words: dict[str, int] = {}
    constants: set[Hashable] = set()
    # The objects are kept, so that no id is used twice.
    seen: dict[int, object] = {}
    pending: deque[tuple[object, int]] = deque((part, 0) for part in parts_of(subject))
    while pending and len(seen) < _MOST_ITEMS:
        item, depth = pending.popleft()
        if isinstance(item, str):
            words[item] = min(depth, words.get(item, depth))
        elif isinstance(item, int | float):
            if depth == 0 and not isinstance(item, bool) and 2**-10 <= abs(item) <= 256:
                constants.add(float(item))
        elif id(item) not in seen and depth <= _DEPTH:
            seen[id(item)] = item
            if isinstance(item, tuple | list) and all(type(each) is int for each in item):
                constants.add(tuple(item))
            for part, further in _parts(item, home):
                (pending.append if further else pending.appendleft)((part, depth + further))
    return Hints(words, frozenset(constants), _arguments(target))


def _parts(item: object, home: str) -> Iterator[tuple[object, int]]:
    """What `item` holds or uses, each with 1 if it is a call away."""
    if isinstance(item, dict):
        yield from ((part, 0) for pair in item.items() for part in pair)
    elif isinstance(item, tuple | list | set | frozenset):
        yield from ((part, 0) for part in item)
    elif isinstance(item, Trait):
        yield kinds_with(item), 0
    elif isinstance(item, functools.partial):
        yield from ((part, 0) for part in (item.func, item.args, item.keywords))
    elif isinstance(item, staticmethod | classmethod | types.MethodType):
        yield item.__func__, 0
    elif isinstance(item, property):
        yield item.fget, 0
    elif isinstance(item, type):
        yield from _class_parts(item, home)
    elif isinstance(item, types.FunctionType):
        yield getattr(item, "__wrapped__", None), 0
        if _is_followed(item.__module__, home):
            yield from _function_parts(item, home)
    elif _is_followed(type(item).__module__, home):
        yield type(item), 0
        yield list(_state(item).values()), 0
    elif callable(item):
        yield _state(item).get("__wrapped__"), 0


def _state(item: object) -> Mapping[str, object]:
    """An object's own attributes. A class may define `__dict__` as anything, or not at all."""
    state = getattr(item, "__dict__", None)
    return state if isinstance(state, Mapping) else {}


def _class_parts(cls: type, home: str) -> Iterator[tuple[object, int]]:
    if issubclass(cls, Op):
        yield from ((part, 0) for part in (cls.op_types, *cls.__subclasses__()) if cls is not Op)
        return
    for base in cls.__mro__:
        if _is_followed(base.__module__, home):
            for name, member in vars(base).items():
                if name in ("__init__", "__call__") or not name.startswith("__"):
                    yield from ((member, 0), (name.rpartition("_")[2], 0))


def _function_parts(function: types.FunctionType, home: str) -> Iterator[tuple[object, int]]:
    names: list[str] = []
    for code in code_objects(function):
        names += code.co_names
        yield [each for each in code.co_consts if not isinstance(each, types.CodeType)], 0
    yield from ((names, 0), (function.__defaults__, 0), (function.__kwdefaults__, 0))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    used += [Trait[name] for name in names if name in Trait.__members__ and "Trait" in names]
    used += [sys.modules[name] for name in names if name in sys.modules]
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            used.append(cell.cell_contents)
    for item in used:
        if not isinstance(item, types.ModuleType):
            # A helper beside the pass is as much its own code as the pass is.
            beside = getattr(item, "__module__", None) == function.__module__
            yield item, int(callable(item) and (isinstance(item, type) or not beside))
        elif _is_followed(item.__name__, home):
            used += [v for k, v in vars(item).items() if k in names and type(v) is not type(item)]


def _is_followed(module: str | None, home: str) -> bool:
    """Whether a module is the pass's own, or has passes that it may run."""
    # qonnx's ops together name every op, which says nothing about one pass.
    if not module or module.startswith("qonnx.custom_op"):
        return False
    return any(is_own(module, each) for each in (home, "qonnx.", "finn.", "leeboard."))


def _arguments(target: object) -> tuple[str, ...]:
    if isinstance(target, functools.partial):
        values = [*target.args, *target.keywords.values()]
    else:
        state = {} if isinstance(target, types.FunctionType) else _state(target)
        values = [value for key, value in state.items() if key != "leeboard_allow"]
    items = [each for v in values for each in (v if isinstance(v, list | tuple | dict) else [v])]
    words = [each for each in items if isinstance(each, str) and each]
    return tuple(dict.fromkeys(word for word in words if not parse_datatype(word)))
