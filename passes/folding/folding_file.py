"""FINN's folding and specialisation files: reading them, and writing one for a design."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from leeboard.hardware.design import Design
from leeboard.hardware.layers.activation import STYLE
from leeboard.hardware.parts.pipelining import PIPELINING, pipelining_for
from leeboard.passes.folding.kinds import PARALLEL, free_folds, kinds_by_spelling
from leeboard.support.documents import Document, read_document
from leeboard.support.errors import LeeboardError

_NAME = re.compile(r"(?P<kind>.+?)(_batch)?(_(?P<style>hls|rtl))?(_(?P<number>[0-9]{1,9}))?")
_DEFAULTS = "Defaults"


@dataclass(frozen=True, eq=False)
class Entry:
    """The settings under one key, such as `MVAU_hls_3`. `kind` is None if the key names none."""

    key: str
    kind: str | None
    style: str | None
    number: int
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Default:
    """A setting for every layer of some op types, or of all if `op_types` is None."""

    key: str
    setting: str
    value: Any
    op_types: tuple[str, ...] | None


@dataclass(frozen=True)
class FoldingFile:
    document: Document
    entries: tuple[Entry, ...]
    defaults: tuple[Default, ...]

    def of_kind(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in kinds]

    def layer_count(self, kind: str) -> int:
        """How many layers of a kind the file's design had, at the least."""
        entries = self.of_kind(kind)
        return max([len(entries), *(entry.number + 1 for entry in entries)])

    def standalone_thresholds(self, fusable: int, standing: int) -> bool | None:
        """Whether the file is for a design with no fused thresholds; None if it does not tell.

        Of the network's thresholds, `fusable` could be fused and `standing` stand alone anyway.
        """
        if not fusable:
            return None
        if self.layer_count("Thresholding") > standing:
            return True
        return False if self.of_kind("MVAU", "VVAU") else None


def read_folding_file(path: Path | str, what: str = "folding file") -> FoldingFile:
    """`what` names the file's role in messages."""
    document = read_document(Path(path), what)
    entries: list[Entry] = []
    defaults: list[Default] = []
    for key, given in document.data.items():
        if _is_comment(key):
            continue
        if not isinstance(given, dict | None):
            raise LeeboardError(
                f"{document.where(key)}: {key} is {given!r}, not a table of settings",
                f'check that this is a {what}, with entries such as "MVAU_hls_0": {{"PE": 4}}',
            )
        settings = {str(name): value for name, value in (given or {}).items()}
        settings = {name: value for name, value in settings.items() if not _is_comment(name)}
        if key.strip().lower() == _DEFAULTS.lower():
            defaults.extend(_defaults(document, key, settings))
        else:
            kind, style, number = parse_name(key)
            entries.append(
                Entry(key, None if number is None else kind, style, number or 0, settings)
            )
    return FoldingFile(document, tuple(entries), tuple(defaults))


def parse_name(name: str) -> tuple[str | None, str | None, int | None]:
    """The kind, style and number in a layer's name or op type, each None if it has none."""
    match = _NAME.fullmatch(name.strip().lower())
    if not match:
        return None, None, None
    number = int(match["number"]) if match["number"] else None
    return kinds_by_spelling().get(match["kind"]), match["style"], number


def folding_document(design: Design) -> dict[str, dict[str, Any]]:
    """The design's folding as a FINN folding file, which reads back to the same folding."""
    document: dict[str, dict[str, Any]] = {_DEFAULTS: {}}
    for layer in design.layers:
        op = layer.op
        if not layer.is_plumbing:
            others = (PARALLEL, "ram_style", "resType", STYLE)
            placement = [name for name in others if name in op.node.attrs]
            # A depth that the clock chose is left to the next build's clock.
            if op.clock_ns and op.pipelining != pipelining_for(op.clock_ns).word:
                placement.append(PIPELINING)
            document[op.node.name] = {
                **{fold.attribute: fold.value for fold in free_folds(op)},
                **{name: op.node.attrs[name] for name in placement},
            }
    return document


def _is_comment(key: str) -> bool:
    """JSON has no comments, so people write them as keys."""
    return key.startswith(("_", "#", "//", "$")) or key.lower() == "comment"


def _defaults(document: Document, key: str, settings: Mapping[str, Any]) -> Iterator[Default]:
    """Each is `[value, op types, value, op types, ...]`, or a bare value for all layers."""
    for setting, given in settings.items():
        items = given if isinstance(given, list) else [given, "all"]
        groups = [group if isinstance(group, list) else [group] for group in items[1::2]]
        if len(items) % 2 or not all(isinstance(name, str) for each in groups for name in each):
            raise LeeboardError(
                f"{document.where(key, setting)}: the default for {setting} cannot be {given!r}",
                'write a value and its op types, as in [4, ["MVAU_hls"]] or [4, "all"]',
            )
        for value, op_types in zip(items[::2], groups):
            yield Default(key, setting, value, None if "all" in op_types else tuple(op_types))
