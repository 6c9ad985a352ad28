"""Cycles, throughput, latency, resources and operation counts, in the form of FINN's reports."""

import math
from collections import Counter
from typing import Any

from leeboard.hardware.boards import BOARDS, Board, find_board
from leeboard.hardware.design import Design, Layer
from leeboard.hardware.devices import DEFAULT_DEVICE
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers import spec_of
from leeboard.hardware.layers.width_converter import converter_cost
from leeboard.hardware.resources import REPORT_KEYS, UNLIMITED, Resources

Report = dict[str, Any]
FORMAT_VERSION = 1


def design_cost(design: Design, device: Device) -> Resources:
    """The cost of the layers, and of the width converters that are still to go between them."""
    total = sum((spec_of(layer).cost(device) for layer in design.layers), Resources())
    for link in design.inner_links:
        sent, received = link.source.stream, link.sink.stream
        total += converter_cost(device, sent.datatype.bits, sent.lanes, received.lanes)
    return total


def uram_constants(design: Design) -> list[tuple[Layer, str]]:
    """Each layer that keeps constants in UltraRAM, with the attribute that puts them there."""
    return [
        (spec.layer, constant.style)
        for spec in map(spec_of, design.layers)
        for constant in spec.constants.values()
        if constant.slot in spec.layer.constants and spec.setting(constant.style) == "ultra"
    ]


def estimate_reports(
    design: Design,
    clock_ns: float,
    board: str | Board | None = None,
    device: Device = DEFAULT_DEVICE,
) -> dict[str, Report]:
    """Each report by its file name. All but `estimate_board_fit.json` have FINN's keys."""
    return {
        "estimate_layer_cycles.json": {layer.name: layer.op.cycles for layer in design.layers},
        "estimate_layer_resources.json": resource_report(
            {layer.name: spec_of(layer).cost(device) for layer in design.layers}, device
        ),
        "estimate_network_performance.json": _performance(design, clock_ns),
        "op_and_param_counts.json": _counts(design),
        "estimate_board_fit.json": fit_report(design_cost(design, device), board, design, device),
    }


def resource_report(costs: dict[str, Resources], device: Device) -> Report:
    """Estimated or synthesised resources by layer, and their `total`."""
    block_bits, ultra_bits = math.prod(device.block_ram[0]), math.prod(device.ultra_ram)
    report: Report = {
        name: cost.to_json()
        | {
            "BRAM_efficiency": _efficiency(cost.memory_bits, cost.bram18 * block_bits),
            "URAM_efficiency": _efficiency(cost.memory_bits, cost.urams * ultra_bits),
        }
        for name, cost in costs.items()
    }
    return report | {"total": sum(costs.values(), Resources()).to_json()}


def fit_report(
    total: Resources,
    board: str | Board | None = None,
    design: Design | None = None,
    device: Device = DEFAULT_DEVICE,
) -> Report:
    """Which boards hold `total`, smallest first, and how full the chosen one is.

    A `design` with constants in UltraRAM fits only the boards that can initialise it. `total`
    counts the primitives of `device`; for a board with others, the `design` is estimated anew.
    """
    needs_initial_uram = bool(design and uram_constants(design))
    chosen = find_board(board) if isinstance(board, str) else board
    totals, fits = {device.lut_inputs: total}, []
    for each in BOARDS:
        if design and each.device.lut_inputs not in totals:
            totals[each.device.lut_inputs] = design_cost(design, each.device)
        cost = totals.get(each.device.lut_inputs)
        if cost is not None and _fit(cost, each, needs_initial_uram)["fits"]:
            fits.append(each.name)
    return {
        "format_version": FORMAT_VERSION,
        "total": total.to_json(),
        "fits": fits,
        "board": _fit(total, chosen, needs_initial_uram) if chosen else None,
    }


def _fit(total: Resources, board: Board, needs_initial_uram: bool) -> Report:
    excess = total.excess(board.device.capacity)
    if needs_initial_uram and not board.device.initialises_uram:
        excess.append("URAM with initial contents")
    return {
        "name": board.name,
        "part": board.part,
        "fits": not excess,
        "excess": excess,
        "capacity": {key: n for key, n in zip(REPORT_KEYS, board.device.capacity) if n < UNLIMITED},
        "utilisation": {
            key: round(used / capacity, 4)
            for key, used, capacity in zip(REPORT_KEYS, total, board.device.capacity)
            if 0 < capacity < UNLIMITED
        },
    }


def _efficiency(used_bits: int, capacity_bits: int) -> float:
    return min(used_bits / capacity_bits, 1) if capacity_bits else 1


def _performance(design: Design, clock_ns: float) -> Report:
    """The latency is FINN's pessimistic one: as if each layer waited for a whole frame."""
    finished: dict[Layer, int] = {}
    for layer in design.layers:
        ready = [finished[link.source.layer] for link in design.links_into(layer) if link.source]
        finished[layer] = max(ready, default=0) + layer.op.cycles
    slowest = max(design.layers, key=lambda layer: layer.op.cycles)
    critical_path = max(finished.values())
    return {
        "critical_path_cycles": critical_path,
        "max_cycles": slowest.op.cycles,
        "max_cycles_node_name": slowest.name,
        "estimated_throughput_fps": 1e9 / (clock_ns * slowest.op.cycles),
        "estimated_latency_ns": critical_path * clock_ns,
    }


def _counts(design: Design) -> Report:
    counts = {layer.name: spec_of(layer).counts() for layer in design.layers}
    return counts | {"total": dict(sum(map(Counter, counts.values()), Counter[str]()))}
