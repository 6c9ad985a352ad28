"""Reading a target file. Every mistake in one is refused, with its line and a remedy."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import onnx

from leeboard.graph.dtypes import dtype_name
from leeboard.invariants.targets.target import Limit, Target
from leeboard.invariants.targets.traits import TRAITS
from leeboard.ops.registry import base_op_type, custom_op_types
from leeboard.support.documents import Document, read_document, require_known_version, whole_number
from leeboard.support.errors import LeeboardError, closest, suggest

FORMAT_VERSION = 1
_SHIPPED = Path(__file__).parent
_ALIASES = {"float": "float32", "double": "float64", "half": "float16"}

Reader = Callable[[Any], Any]


class _BadValueError(Exception):
    """Its arguments are the cause and the remedy."""


def load_target(name_or_path: str | Path) -> Target:
    """One of the shipped targets by its name, or a TOML file."""
    if name_or_path == "dataflow":
        from leeboard.invariants.targets.dataflow import DATAFLOW

        return DATAFLOW
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}
    path = shipped.get(name_or_path) if isinstance(name_or_path, str) else None
    path = path or Path(name_or_path)
    if not path.exists() and not path.suffix and len(path.parts) <= 1:
        remedy = suggest(path.name, ["dataflow", *shipped])
        raise LeeboardError(f"'{name_or_path}' is neither a shipped target nor a file", remedy)
    document = read_document(path, "target file", default_format="toml")
    _check_version(document)
    settings = _table(document, document.data, _TARGET_KEYS, "the target")
    del settings["format_version"]
    entries = settings.pop("limit", [])
    limits = tuple(_limit(document, entry, place) for place, entry in enumerate(entries))
    target = Target(**{"name": path.stem, **settings}, limits=limits)
    if bool(target.ops) == bool(target.kernels):
        raise LeeboardError(
            f"{path}: a target needs exactly one of 'ops' and 'kernels'",
            'list the ops that it runs, above the first [table]: ops = ["Conv", "Relu"]',
        )
    _check_order(str(path), settings, "opset")
    return target


def _check_version(document: Document) -> None:
    where = document.where(closest("format_version", document.data))
    version = require_known_version(document.data, FORMAT_VERSION, f"{where}: the target file")
    if version != FORMAT_VERSION:
        raise LeeboardError(
            f"{where}: the target file has no format_version that this Leeboard reads",
            f"start it with `format_version = {FORMAT_VERSION}`",
        )


def _limit(document: Document, entry: Mapping[str, Any], place: int) -> Limit:
    # With the lines before this table blanked, a key is found in it, and on its own line.
    *before, rest = document.text.split("[[limit]]", place + 1)
    own = Document(document.path, "\n" * "".join(before).count("\n") + rest, entry)
    settings = _table(own, entry, _LIMIT_KEYS, "a [[limit]]")
    for quantity in ("rank", "dim"):
        _check_order(own.where(f"min_{quantity}"), settings, quantity)
    if settings.keys() <= {"ops", "when", "axis", "dynamic_batch", "otherwise", "why"}:
        raise LeeboardError(
            f"{own.where(*list(entry)[:1])}: this [[limit]] limits nothing",
            "give it a condition, such as max_rank or dtypes",
        )
    return Limit(**settings)


def _check_order(where: str, settings: Mapping[str, Any], quantity: str) -> None:
    least, greatest = settings.get(f"min_{quantity}"), settings.get(f"max_{quantity}")
    if least is not None and greatest is not None and least > greatest:
        raise LeeboardError(
            f"{where}: min_{quantity} ({least}) is above max_{quantity} ({greatest})", "swap them"
        )


def _table(
    document: Document, table: Mapping[str, Any], readers: Mapping[str, Reader], owner: str
) -> dict[str, Any]:
    settings = {}
    for key, value in table.items():
        if key not in readers:
            remedy = suggest(key, readers)
            if key in _TARGET_KEYS:
                remedy = "move it above the first [table]"
            elif key in _LIMIT_KEYS:
                remedy = "put it in a [[limit]] table"
            raise LeeboardError(f"{document.where(key)}: '{key}' is not a key of {owner}", remedy)
        try:
            settings[key] = readers[key](value)
        except _BadValueError as error:
            cause, remedy = error.args
            raise LeeboardError(f"{document.where(key)}: {key}: {cause}", remedy) from None
    return settings


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise _BadValueError(f"{value!r} is not text", "put it in quotes")
    return value.strip()


def _count(least: int) -> Reader:
    def read(value: Any) -> int:
        number = whole_number(value)
        if number is None or number < least:
            raise _BadValueError(
                f"{value!r} is not allowed", f"give a whole number from {least} up"
            )
        return number

    return read


def _flag(value: Any) -> bool:
    if str(value).strip().lower() not in ("true", "false"):
        raise _BadValueError(f"{value!r} is not true or false", "write true or false")
    return str(value).strip().lower() == "true"


def _word(choices: Collection[str]) -> Reader:
    def read(value: Any) -> str:
        word = _text(value).lower().replace("quantized", "quantised")
        word = _ALIASES.get(word, word)
        if word not in choices:
            raise _BadValueError(f"{value!r} is not known", suggest(word, sorted(choices)))
        return word

    return read


def _list_of(read: Reader) -> Reader:
    def read_all(value: Any) -> tuple[Any, ...]:
        if value == []:
            raise _BadValueError("the list is empty", "fill it in, or leave the key out")
        return tuple(map(read, value if isinstance(value, list) else [value]))

    return read_all


def _op(value: Any) -> str:
    """An op of another vendor is written with its domain, and cannot be checked for spelling."""
    name = base_op_type(_text(value))
    if "." in name or onnx.defs.has(name) or name in custom_op_types():
        return name
    known = {schema.name for schema in onnx.defs.get_all_schemas()} | custom_op_types()
    match = closest(name, sorted(known))
    remedy = f"did you mean '{match}'? " if match else ""
    raise _BadValueError(
        f"{name!r} is not a known op", f"{remedy}Write a vendor's op with its domain: 'com.acme.Op'"
    )


def _axis(value: Any) -> int | str:
    number = whole_number(value)
    return _word(["axis"])(value) if number is None else number


def _table_of(read: Reader) -> Reader:
    def read_all(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise _BadValueError(f"{value!r} is not a table", "write { name = value }")
        return {name: read(entry) for name, entry in value.items()}

    return read_all


def _specifier(value: Any) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return str(SpecifierSet(_text(value)))
    except InvalidSpecifier:
        raise _BadValueError(
            f"{value!r} is not a range of versions", 'write it as pip does: ">=1.18,<2"'
        ) from None


def _tables(value: Any) -> list[Any]:
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict) for entry in entries):
        raise _BadValueError("it must be a table", "start each limit with a line [[limit]]")
    return entries


_DTYPES = {name for code in onnx.TensorProto.DataType.values() if (name := dtype_name(code))}
_TARGET_KEYS: dict[str, Reader] = {
    "format_version": _count(1),
    "name": _text,
    "description": _text,
    "ops": _list_of(_op),
    "kernels": _word(["onnxruntime"]),
    "host": _word(["anywhere", "ends", "nowhere"]),
    "min_opset": _count(1),
    "max_opset": _count(1),
    "max_ir_version": _count(1),
    "tools": _table_of(_specifier),
    "limit": _tables,
}
_LIMIT_KEYS: dict[str, Reader] = {
    "ops": _list_of(_op),
    "when": _list_of(_word(TRAITS)),
    "requires": _list_of(_word(TRAITS)),
    "dtypes": _list_of(_word(_DTYPES)),
    "max_bits": _count(1),
    "min_rank": _count(0),
    "max_rank": _count(0),
    "axis": _axis,
    "min_dim": _count(0),
    "max_dim": _count(1),
    "multiple_of": _count(1),
    "static_shapes": _flag,
    "dynamic_batch": _flag,
    "attributes": _table_of(_list_of(lambda value: value)),
    "otherwise": _word(["host", "refuse"]),
    "why": _text,
}
