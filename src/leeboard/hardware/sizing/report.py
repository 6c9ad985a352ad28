"""The contents of `report/fifo_sizing.json`."""

from fractions import Fraction
from typing import Any

from leeboard.hardware.design import Design
from leeboard.hardware.layers import spec_of
from leeboard.hardware.layers.width_converter import buffer_bits
from leeboard.hardware.parts.line_buffer import SPARE_WORDS
from leeboard.hardware.sizing.cycles import Cycle, plain_number
from leeboard.hardware.sizing.network import Track
from leeboard.hardware.sizing.plan import Plan, TradeOff
from leeboard.hardware.sizing.simulator import latency
from leeboard.ops.finn.plumbing import WidthConverter

FORMAT_VERSION = 1


def sizing_report(plan: Plan, design: Design) -> dict[str, Any]:
    """`design` is the one that was planned. The timing is null if the given depths deadlock it."""
    links = [_link(plan, number) for number in range(len(plan.depths))]
    line_buffers = _line_buffers(plan, design)
    converters = [layer.op for layer in design.layers if isinstance(layer.op, WidthConverter)]
    report = {
        "format_version": FORMAT_VERSION,
        "cycles_per_frame": _number(plan.pace.period),
        "best_cycles_per_frame": _number(plan.best.period),
        "latency_cycles": latency(plan.tables, plan.depths),
        "deadlock": plan.pace.period is None,
        "minimal": plan.is_minimal,
        "total_bits": plan.network.bits(plan.depths),
        "line_buffer_bits": sum(entry["bits"] for entry in line_buffers),
        "converter_bits": sum(map(buffer_bits, converters)),
        "fifos": [link | _reason(plan, n) for n, link in enumerate(links) if link["depth"]],
        "line_buffers": line_buffers,
        "links": links,
    }
    curve = [_point(plan, point) for point in plan.tradeoff]
    return report | ({"tradeoff": curve} if curve else {})


def _number(period: Fraction | None) -> int | float | None:
    return None if period is None else plain_number(period)


def _link(plan: Plan, number: int) -> dict[str, Any]:
    channel = plan.network.channels[number]

    def layer(end: Track | None) -> str | None:
        return plan.network.stages[end.stage].name if end else None

    return {
        "name": channel.name,
        "depth": plan.depths[number],
        "width_bits": channel.width,
        "tensor": channel.tensor,
        "from": layer(channel.source),
        "to": layer(channel.sink),
    }


def _reason(plan: Plan, number: int) -> dict[str, Any]:
    cycle = plan.binding.get(number)
    return {"given": number in plan.given, "one_slot_less": cycle and _binding(plan, cycle)}


def _binding(plan: Plan, cycle: Cycle) -> dict[str, Any]:
    return {
        "deadlock": cycle.period is None,
        "cycles_per_frame_at_least": _number(cycle.period),
        "layers": plan.network.stage_names(cycle.layers),
    }


def _line_buffers(plan: Plan, design: Design) -> list[dict[str, Any]]:
    spares = {sent: {SPARE_WORDS: words} for sent, words in plan.spare_words.items()}
    specs = (spec_of(x.with_attrs(**spares.get(x.node.outputs[0], {}))) for x in design.layers)
    sizes = [(s.layer.name, s.buffer_words(), s.input.width) for s in specs]
    return [
        {"name": name, "depth": depth, "width_bits": width, "bits": depth * width}
        for name, depth, width in sizes
        if depth
    ]


def _point(plan: Plan, point: TradeOff) -> dict[str, Any]:
    names = (channel.name for channel in plan.network.channels)
    return {
        "cycles_per_frame": plain_number(point.period),
        "total_bits": point.bits,
        "depths": {name: depth for name, depth in zip(names, point.depths) if depth},
    }
