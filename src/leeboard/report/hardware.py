"""Cycles, resources and FIFOs, from the JSON files in a build's `report` folder."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from leeboard.graph.datatypes import parse_datatype
from leeboard.graph.frozen import FrozenGraph
from leeboard.ops.catalogue import kind
from leeboard.report.records import FifoView, HardwareView, LayerView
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
    )
    return view, gaps


def _layers(cycles: Table, resources: Table) -> Iterator[LayerView]:
    for name in dict.fromkeys((*cycles, *resources)):
        if name != "total":
            own = ((key, _number(_table(resources.get(name)).get(key))) for key in _RESOURCES)
            used = {key: amount for key, amount in own if amount is not None}
            yield LayerView(name, _number(cycles.get(name)), used)


def _sized_fifos(sizing: Table, peaks: Table) -> Iterator[FifoView]:
    for fifo in _tables(sizing["fifos"]):
        name = str(fifo.get("name"))
        yield FifoView(
            name,
            _number(fifo.get("depth")) or 0,
            _number(fifo.get("width_bits")),
            str(fifo.get("from") or ""),
            str(fifo.get("to") or ""),
            _number(peaks.get(name)),
            _reason(fifo),
        )


def _reason(fifo: Table) -> str:
    less = _table(fifo.get("one_slot_less"))
    if fifo.get("given"):
        return "given in the config"
    if less.get("deadlock"):
        return "one slot less deadlocks"
    period = _number(less.get("cycles_per_frame_at_least"))
    return f"one slot less takes {period:,.10g} cycles a frame or more" if period else ""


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


def _table(value: object) -> Table:
    return value if isinstance(value, Mapping) else {}


def _tables(value: object) -> list[Table]:
    return [each for each in value if isinstance(each, Mapping)] if isinstance(value, list) else []
