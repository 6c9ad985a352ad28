"""Reading the files that people type (JSON, TOML, YAML), however their editor saved them."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer

from leeboard.support.errors import LeeboardError
from leeboard.support.files import read_file

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_MOST_BYTES = 1 << 28
_MOST_LEVELS = 32
# YAML's aliases let a short file stand for any number of values.
_MOST_VALUES = 1 << 22


@dataclass(frozen=True)
class Document:
    """A parsed file, with its text kept so that a message can cite a line."""

    path: Path
    text: str
    data: Mapping[str, Any]

    def where(self, *keys: object) -> str:
        """`file:line` of a nested key, or just the file if the key cannot be found."""
        position = -1
        for key in keys:
            if not isinstance(key, str):
                continue
            word = re.compile(rf"(?<![\w-]){re.escape(key)}(?![\w-])")
            if found := word.search(self.text, position + 1):
                position = found.start()
        if position < 0:
            return str(self.path)
        return f"{self.path}:{self.text.count(chr(10), 0, position) + 1}"


class _RepeatedKeyError(ValueError):
    pass


def read_document(path: Path, what: str, default_format: str = "json") -> Document:
    """Read a table of settings. `what` names the file's role in messages: "folding file"."""
    text = read_text(path, what)
    if not text.strip():
        raise LeeboardError(f"the {what} {path} is empty", "fill it in, or leave it out")
    suffix = path.suffix.lower().lstrip(".")
    parse = _PARSERS.get(suffix, _PARSERS[default_format])
    try:
        data = parse(text)
        _require_bounded(data)
    except _RepeatedKeyError as error:
        key = str(error)
        raise LeeboardError(
            f"{Document(path, text, {}).where(key, key)}: '{key}' is given twice in the {what}",
            "keep one of the two",
        ) from error
    except ValueError as error:
        raise LeeboardError(
            f"cannot parse the {what} {path}: {error}", "mend the syntax at that place"
        ) from error
    except RecursionError as error:
        raise LeeboardError(
            f"the {what} {path} nests more than {_MOST_LEVELS} levels deep, or stands for more "
            f"than {_MOST_VALUES:,} values",
            "check that it is the right file",
        ) from error
    if not isinstance(data, dict):
        raise LeeboardError(
            f"the {what} {path} holds a {type(data).__name__}, not a table of names and values",
            "check that it is the right file",
        )
    return Document(path, text, {str(key): value for key, value in data.items()})


def read_text(path: Path, what: str) -> str:
    """A file's text, with `\\n` for every line end."""
    raw = read_file(path, what, _MOST_BYTES)
    decoded = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf).best()
    if decoded is None:
        raise LeeboardError(f"the {what} {path} is not text", "save it as UTF-8")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")


def require_known_version(stored: Mapping[str, Any], newest: int, subject: object) -> int | None:
    """A stored document's `format_version`, if it has one. A later release's is refused."""
    version = whole_number(stored.get("format_version"))
    if version is not None and version > newest:
        raise LeeboardError(
            f"{subject} has format_version {version}, and this Leeboard reads up to {newest}",
            "upgrade Leeboard, or write it again with this release",
        )
    return version


def whole_number(value: object) -> int | None:
    """8 for `8`, `8.0` and `"8"`; None for anything that is not plainly a whole number."""
    if isinstance(value, str) and re.fullmatch(r"[+-]?\d{1,30}(\.0{1,2})?", value.strip()):
        return int(value.strip().partition(".")[0])
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def _require_bounded(data: object) -> None:
    level, values = [data], 0
    for _ in range(_MOST_LEVELS):
        holders = [each for each in level if isinstance(each, dict | list | tuple)]
        values += sum(map(len, holders))
        if not holders:
            return
        if values > _MOST_VALUES:
            break
        level = [v for each in holders for v in (each.values() if isinstance(each, dict) else each)]
    raise RecursionError


def _without_repeats(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    table: dict[Any, Any] = {}
    for key, value in pairs:
        if key in table and table[key] != value:
            raise _RepeatedKeyError(key)
        table[key] = value
    return table


def _parse_json(text: str) -> object:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _parse_yaml(text: str) -> object:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
            _without_repeats(
                (key.value, place)
                for place, (key, _) in enumerate(node.value)
                if isinstance(key, yaml.ScalarNode)
            )
            return super().construct_mapping(node, deep)

        def flatten_mapping(self, node: yaml.MappingNode) -> None:
            super().flatten_mapping(node)
            # Merges of merges repeat each entry, and only the last of each counts.
            node.value = list(dict.fromkeys(reversed(node.value)))[::-1]

    try:
        return yaml.load(text, Loader)
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())) from error


_PARSERS: dict[str, Callable[[str], object]] = {
    "json": _parse_json,
    "toml": tomllib.loads,
    "yaml": _parse_yaml,
    "yml": _parse_yaml,
}
