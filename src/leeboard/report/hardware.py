"""Cycles, resources, fit, timing and FIFOs, from the JSON files in a build's `report` folder."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from leeboard.graph.datatypes import parse_datatype
from leeboard.graph.frozen import FrozenGraph
from leeboard.ops.catalogue import kind
from leeboard.report.fifo_reasons import reason_for
from leeboard.report.records import (
    ChoiceView,
    FifoView,
    FitView,
    HardwareView,
    LayerView,
    TimingView,
)
from leeboard.support.documents import read_document
from leeboard.support.errors import LeeboardError

_RESOURCES = ("LUT", "FF", "BRAM_18K", "URAM", "DSP")
_FIGURES = (
    ("frames a second, estimated", "estimate_network_performance", "estimated_throughput_fps"),
    ("cycles of the slowest layer", "estimate_network_performance", "max_cycles"),
    ("cycles a frame, with these FIFOs", "fifo_sizing", "cycles_per_frame"),
    ("cycles of latency", "fifo_sizing", "latency_cycles"),
    ("frames a second, simulated", "rtlsim_performance", "stable_throughput[images/s]"),
)
_FILES = (
    "estimate_layer_cycles",
    "estimate_layer_resources",
    "estimate_board_fit",
    "timing",
    "exploration",
    *dict.fromkeys(name for _, name, _ in _FIGURES),
)

Table = Mapping[str, Any]


def read_hardware(root: Path, last: FrozenGraph | None) -> tuple[HardwareView, list[str]]:
    """Also says which files could not be read. Other tools write them, so any part may be off."""
    files: dict[str, Table] = {name: {} for name in _FILES}
    gaps = []
    for name in _FILES:
        if (path := root / "report" / f"{name}.json").is_file():
            try:
                files[name] = read_document(path, "report").data
            except LeeboardError as error:
                gaps.append(f"report/{path.name} is left out: {error.cause}")
    figures = ((label, _number(files[name].get(key))) for label, name, key in _FIGURES)
    sizing = files["fifo_sizing"]
    sized = isinstance(sizing.get("fifos"), list)
    peaks = _table(files["rtlsim_performance"].get("peak_fill"))
    points = (_point(entry) for entry in _tables(sizing.get("tradeoff")))
    view = HardwareView(
        tuple((label, value) for label, value in figures if value is not None),
        tuple(_layers(files["estimate_layer_cycles"], files["estimate_layer_resources"])),
        tuple(_sized_fifos(sizing, peaks) if sized else _fifo_nodes(last) if last else ()),
        sized,
        tuple(sorted(point for point in points if point)),
        _point(sizing),
        _fit(files["estimate_board_fit"]),
        _timing(files["timing"]),
        tuple(_choices(files["exploration"])),
    )
    return view, gaps


def _layers(cycles: Table, resources: Table) -> Iterator[LayerView]:
    for name in dict.fromkeys((*cycles, *resources)):
        if name != "total":
            yield LayerView(name, _number(cycles.get(name)), _resources(resources.get(name)))


def _fit(report: Table) -> FitView | None:
    total, board = _resources(report.get("total")), _table(report.get("board"))
    name, capacity = str(board.get("name", "")), _resources(board.get("capacity"))
    boards, excess = _words(report.get("fits")), _words(board.get("excess"))
    return FitView(total, boards, name, capacity, excess) if total else None


def _timing(report: Table) -> TimingView | None:
    clock, reached = _number(report.get("clock_mhz")), _number(report.get("fmax_mhz"))
    path = {name: _number(ns) or 0 for name, ns in _table(report.get("critical_path_ns")).items()}
    return TimingView(clock, reached, bool(report.get("met")), path) if clock and reached else None


def _choices(report: Table) -> Iterator[ChoiceView]:
    for point in _tables(report.get("points")):
        if rate := _number(point.get("frames_per_second")):
            cycles, latency = (
                _number(point.get(k)) for k in ("cycles_per_frame", "latency_cycles")
            )
            used, boards = _resources(point.get("resources")), _words(point.get("fits"))
            yield ChoiceView(rate, cycles, latency, used, boards, str(point.get("command", "")))


def _sized_fifos(sizing: Table, peaks: Table) -> Iterator[FifoView]:
    links = [
        (str(e.get("from") or ""), str(e.get("to") or "")) for e in _tables(sizing.get("links"))
    ]
    for fifo in _tables(sizing["fifos"]):
        name = str(fifo.get("name"))
        yield FifoView(
            name,
            _number(fifo.get("depth")) or 0,
            _number(fifo.get("width_bits")),
            str(fifo.get("from") or ""),
            str(fifo.get("to") or ""),
            _number(peaks.get(name)),
            _reason(fifo, links),
        )


def _reason(fifo: Table, links: list[tuple[str, str]]) -> str:
    less = _table(fifo.get("one_slot_less"))
    period = _number(less.get("cycles_per_frame_at_least"))
    if fifo.get("given"):
        return "given in the config"
    if not period and not less.get("deadlock"):
        return ""
    effect = f"takes {period:,.10g} cycles a frame or more" if period else "deadlocks"
    ends = str(fifo.get("from") or ""), str(fifo.get("to") or "")
    cause = reason_for(ends, _words(less.get("layers")), links)
    return "; ".join(filter(None, (cause, f"one slot less {effect}")))


def _fifo_nodes(graph: FrozenGraph) -> Iterator[FifoView]:
    for node in graph.nodes:
        if kind(node) != "StreamingFIFO" or not node.inputs or not node.outputs:
            continue
        datatype = parse_datatype(str(node.attrs.get("dataType", "")))
        folded = node.attrs.get("folded_shape")
        lanes = _number(folded[-1]) if isinstance(folded, tuple) and folded else None
        source, sinks = graph.producers.get(node.inputs[0]), graph.consumers.get(node.outputs[0])
        yield FifoView(
            node.label,
            _number(node.attrs.get("depth")) or 0,
            lanes * datatype.bits if lanes and datatype else None,
            source.label if source else "",
            sinks[0].label if sinks else "",
        )


def _point(entry: Table) -> tuple[float, float] | None:
    bits, cycles = _number(entry.get("total_bits")), _number(entry.get("cycles_per_frame"))
    return None if bits is None or not cycles else (bits, cycles)


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < math.inf else None


def _resources(value: object) -> dict[str, float]:
    amounts = ((key, _number(_table(value).get(key))) for key in _RESOURCES)
    return {key: amount for key, amount in amounts if amount is not None}


def _words(value: object) -> tuple[str, ...]:
    return tuple(map(str, value)) if isinstance(value, list) else ()


def _table(value: object) -> Table:
    return value if isinstance(value, Mapping) else {}


def _tables(value: object) -> list[Table]:
    return [each for each in value if isinstance(each, Mapping)] if isinstance(value, list) else []
