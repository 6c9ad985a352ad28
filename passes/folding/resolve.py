"""From a FINN file to attributes for a design's layers, with a finding for all that is not used."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from leeboard.diagnostics.codes.hardware import (
    FifoEntriesSetAside,
    FoldingConflict,
    UnmatchedFoldingEntry,
    UnsupportedFoldingSetting,
)
from leeboard.diagnostics.finding import Finding
from leeboard.hardware.design import Design, Layer
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.finn.matrix import VVAU
from leeboard.ops.finn.reductions import Pool
from leeboard.ops.registry import base_op_type
from leeboard.passes.folding.folding_file import Default, Entry, FoldingFile, parse_name
from leeboard.passes.folding.kinds import (
    PARALLEL,
    PLUMBING,
    kinds_by_spelling,
    style_of,
)
from leeboard.passes.folding.matching import counted_layers, layers_of_kind, match_entries
from leeboard.passes.folding.settings import (
    FIFO_SETTINGS,
    Unsupported,
    concerns,
    read_setting,
    setting_name,
)
from leeboard.support.errors import LeeboardError, closest, suggest

_Attrs = dict[str, dict[str, int | str]]
_IDLE_PE = Unsupported(
    "note", "FINN's retired 2-D max pool ignored its PE, so this one is folded to keep up"
)
_ABSENT = {
    "LabelSelect": "build with --topk K to end the network in a LabelSelect, or remove the entry",
    "Thresholding": "remove the entry, or build with standalone_thresholds",
}


class _Setting(NamedTuple):
    """`keys` lead to it in the file."""

    layer: Layer
    name: str
    value: Any
    keys: tuple[str, str]


class _Place:
    """`file:line`, looked up only if it is printed."""

    def __init__(self, file: FoldingFile, keys: tuple[str, str]) -> None:
        self.file, self.keys = file, keys

    def __str__(self) -> str:
        return self.file.document.where(*self.keys)


def resolve_entries(file: FoldingFile, design: Design) -> tuple[_Attrs, list[Finding]]:
    """The attributes that the file gives each node, by node name, and what to tell its author."""
    matched = match_entries(file, design)
    _require_distinct(file, matched)
    settings = _settings(file, design, matched)
    attrs: _Attrs = {}
    refused: dict[tuple[str, Unsupported], list[_Setting]] = {}
    for setting in settings:
        value, verdict = _judge(file, setting)
        if value is not None:
            attrs.setdefault(setting.layer.node.name, {})[setting.name] = value
        if verdict is not None:
            refused.setdefault((setting.name, verdict), []).append(setting)
    return attrs, [
        *_unmatched(file, design, matched),
        *_unmatched_defaults(file),
        *_parallel_windows(file, design, matched, attrs),
        *_join_windows(file, design, matched, attrs),
        *(_unsupported(file, verdict, group) for (_, verdict), group in refused.items()),
        *_fifo_note(file, settings),
    ]


def _judge(file: FoldingFile, setting: _Setting) -> tuple[int | str | None, Unsupported | None]:
    """The value to keep, if any, and what to say of it, if anything."""
    op, name = setting.layer.op, setting.name
    if name in FIFO_SETTINGS:
        return None, None
    retired = parse_name(setting.keys[0])[0] == "StreamingMaxPool"
    if retired and name == "PE" and isinstance(op, Pool) and min(op.kernel) > 1:
        return None, _IDLE_PE
    outcome = read_setting(op, name, setting.value, _Place(file, setting.keys))
    if isinstance(outcome, Unsupported):
        return None, outcome
    return outcome, None


def _settings(file: FoldingFile, design: Design, matched: dict[Entry, Layer]) -> list[_Setting]:
    """One value for each setting of each layer: an entry's, or else the last default."""
    given = [
        _Setting(
            layer, setting_name(default.setting), default.value, (default.key, default.setting)
        )
        for default in file.defaults
        for layer in _default_layers(default, design)
    ]
    given += [
        _Setting(layer, setting_name(name), value, (entry.key, name))
        for entry, layer in matched.items()
        for name, value in entry.settings.items()
    ]
    return list({(setting.layer, setting.name): setting for setting in given}.values())


def _default_layers(default: Default, design: Design) -> list[Layer]:
    if default.op_types is None:
        name = setting_name(default.setting)
        layers = [layer for layer in design.layers if concerns(layer.op, name)]
    else:
        layers = []
        for kind, style, _ in map(parse_name, default.op_types):
            alike = layers_of_kind(kind, design) if kind else []
            layers += [layer for layer in alike if style_of(layer.op) == style] or alike
    return [layer for layer in layers if not layer.is_plumbing]


def _require_distinct(file: FoldingFile, matched: dict[Entry, Layer]) -> None:
    first: dict[Layer, Entry] = {}
    for entry, layer in matched.items():
        if first.setdefault(layer, entry) is not entry:
            raise LeeboardError(
                f"{file.document.where(entry.key)}: {first[layer].key} and {entry.key} both mean "
                f"the layer {layer.node.label}",
                "keep one of the two",
            )


def _parallel_windows(
    file: FoldingFile, design: Design, matched: dict[Entry, Layer], attrs: _Attrs
) -> Iterator[Finding]:
    """A window gets the settings that it needs to be parallel, or to feed a VVAU several taps."""
    keys = {layer: entry.key for entry, layer in matched.items()}
    for link in design.inner_links:
        window, reader = link.source.layer, link.sink.layer
        if not isinstance(window.op, SlidingWindow):
            continue
        given, least = attrs.get(window.node.name, {}), window.op.least_parallel_simd
        taps = attrs.get(reader.node.name, {}).get("SIMD", 1) if isinstance(reader.op, VVAU) else 1
        if given.get(PARALLEL) == 0 and taps != 1:
            name, value, why = PARALLEL, 1, f"{reader.node.name} takes {taps} taps a cycle"
        elif given.get(PARALLEL) and int(given.get("SIMD", least)) < least:
            name, value, why = "SIMD", least, "a parallel window takes all channels at once"
        else:
            continue
        yield FoldingConflict.finding(
            f"{window.node.name} has {name} = {given[name]}, and gets {value}",
            node=window.node.name,
            source=file.document.where(keys.get(window)),
            why=why,
            fix=f"set its {name} to {value}",
        )
        given[name] = value


def _join_windows(
    file: FoldingFile, design: Design, matched: dict[Entry, Layer], attrs: _Attrs
) -> Iterator[Finding]:
    """A depthwise window and its reader must agree, and get the larger of their two folds."""
    keys = {layer: entry.key for entry, layer in matched.items()}
    for link in design.inner_links:
        if link.stream.taps == 1:
            continue
        window, reader = link.source.layer.node.name, link.sink.layer.node.name
        simd, pe = attrs.get(window, {}).get("SIMD"), attrs.get(reader, {}).get("PE")
        if simd is None or pe is None or simd == pe:
            continue
        lanes = attrs[window]["SIMD"] = attrs[reader]["PE"] = max(int(simd), int(pe))
        yield FoldingConflict.finding(
            f"{window} has SIMD = {simd} and {reader} has PE = {pe}; both get {lanes}",
            node=window,
            source=file.document.where(keys.get(link.source.layer)),
            why="a depthwise window is sent in groups of SIMD channels, which no width "
            "converter can regroup",
            fix="give the two the same value",
        )


def _unmatched(file: FoldingFile, design: Design, matched: dict[Entry, Layer]) -> Iterator[Finding]:
    taken = set(matched.values())
    free = [layer.node.name for layer in design.layers if layer not in taken]
    for entry in file.entries:
        if entry not in matched and entry.kind not in PLUMBING:
            yield UnmatchedFoldingEntry.finding(
                f"the entry {entry.key} matches no layer, so it is not applied",
                source=file.document.where(entry.key),
                fix=_suggestion(entry, file, design, free),
            )


def _suggestion(entry: Entry, file: FoldingFile, design: Design, free: list[str]) -> str:
    if entry.kind is None:
        names = [layer.node.name for layer in design.layers]
        return suggest(entry.key, free if closest(entry.key, free) else names)
    layers = counted_layers(entry.kind, file, design)
    if not layers:
        return _ABSENT.get(entry.kind, f"remove it: this design has no {entry.kind} layer")
    unnamed = [layer.node.name for layer in layers if layer.node.name in free]
    count = f"this design has {len(layers)} {entry.kind} layers, numbered from 0"
    return f"{count}; did you mean '{unnamed[-1]}'?" if unnamed else f"remove it: {count}"


def _unmatched_defaults(file: FoldingFile) -> Iterator[Finding]:
    for default in file.defaults:
        for op_type in default.op_types or ():
            if parse_name(op_type)[0] is None:
                yield UnmatchedFoldingEntry.finding(
                    f"the default {default.setting} is for {op_type}, which is no kind of layer",
                    source=file.document.where(default.key, default.setting),
                    fix=suggest(base_op_type(op_type), sorted(set(kinds_by_spelling().values()))),
                )


def _unsupported(file: FoldingFile, verdict: Unsupported, group: Sequence[_Setting]) -> Finding:
    first = group[0]
    values = ", ".join(dict.fromkeys(str(setting.value) for setting in group))
    others = f" and {len(group) - 1} more" if len(group) > 1 else ""
    return UnsupportedFoldingSetting.finding(
        f"{first.name} = {values} is not supported, and is not applied to "
        f"{first.layer.node.label}{others}",
        severity=verdict.severity,
        node=first.layer.node.name,
        source=file.document.where(*first.keys),
        why=verdict.instead,
    )


def _fifo_note(file: FoldingFile, settings: Sequence[_Setting]) -> Iterator[Finding]:
    places: list[tuple[str, ...]] = [(entry.key,) for entry in file.of_kind(*PLUMBING)]
    places += [setting.keys for setting in settings if setting.name in FIFO_SETTINGS]
    places += [
        (default.key, default.setting)
        for default in file.defaults
        if any(parse_name(op_type)[0] in PLUMBING for op_type in default.op_types or ())
    ]
    if places:
        yield FifoEntriesSetAside.finding(
            f"the file's settings for FIFOs and width converters ({len(places)}) are set aside",
            source=file.document.where(*places[0]),
            why="they follow FINN's numbering and timing; Leeboard inserts and sizes its own",
        )
