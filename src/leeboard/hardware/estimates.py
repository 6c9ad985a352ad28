"""Cycles, throughput, latency, resources and operation counts, in the form of FINN's reports."""

from collections import Counter
from typing import Any

from leeboard.hardware.boards import BOARDS, Board, find_board, initialises_uram
from leeboard.hardware.design import Design, Layer
from leeboard.hardware.resources import (
    REPORT_KEYS,
    Resources,
    design_cost,
    layer_cost,
    uram_constants,
)
from leeboard.ops.finn.matrix import DotProductOp, Thresholding

Report = dict[str, Any]
FORMAT_VERSION = 1
_BRAM18_BITS = 18 * 1024
_URAM_BITS = 288 * 1024


def estimate_reports(
    design: Design, clock_ns: float, board: str | None = None
) -> dict[str, Report]:
    """Each report by its file name. All but `estimate_board_fit.json` have FINN's keys."""
    return {
        "estimate_layer_cycles.json": {layer.name: layer.op.cycles for layer in design.layers},
        "estimate_layer_resources.json": resource_report(
            {layer.name: layer_cost(layer) for layer in design.layers}
        ),
        "estimate_network_performance.json": _performance(design, clock_ns),
        "op_and_param_counts.json": _counts(design),
        "estimate_board_fit.json": fit_report(design_cost(design), board, design),
    }


def resource_report(costs: dict[str, Resources]) -> Report:
    """Estimated or synthesised resources by layer, and their `total`."""
    report: Report = {
        name: cost.to_json()
        | {
            "BRAM_efficiency": _efficiency(cost.memory_bits, cost.bram18 * _BRAM18_BITS),
            "URAM_efficiency": _efficiency(cost.memory_bits, cost.urams * _URAM_BITS),
        }
        for name, cost in costs.items()
    }
    return report | {"total": sum(costs.values(), Resources()).to_json()}


def fit_report(total: Resources, board: str | None = None, design: Design | None = None) -> Report:
    """Which boards hold `total`, smallest first, and how full the chosen one is.

    A `design` with constants in UltraRAM fits only the boards that can initialise it.
    """
    needs_initial_uram = bool(design and uram_constants(design))
    return {
        "format_version": FORMAT_VERSION,
        "total": total.to_json(),
        "fits": [each.name for each in BOARDS if _fit(total, each, needs_initial_uram)["fits"]],
        "board": _fit(total, find_board(board), needs_initial_uram) if board else None,
    }


def _fit(total: Resources, board: Board, needs_initial_uram: bool) -> Report:
    excess = total.excess(board.capacity)
    if needs_initial_uram and not initialises_uram(board.part):
        excess.append("URAM with initial contents")
    return {
        "name": board.name,
        "part": board.part,
        "fits": not excess,
        "excess": excess,
        "capacity": dict(zip(REPORT_KEYS, board.capacity)),
        "utilisation": {
            key: round(used / capacity, 4)
            for key, used, capacity in zip(REPORT_KEYS, total, board.capacity)
            if capacity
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
    counts = {layer.name: _layer_counts(layer) for layer in design.layers}
    return counts | {"total": dict(sum(map(Counter, counts.values()), Counter[str]()))}


def _layer_counts(layer: Layer) -> dict[str, int]:
    op = layer.op
    if isinstance(op, Thresholding):
        return {f"param_threshold_{op.threshold_type.bits}b": layer.constants[0].size}
    if not isinstance(op, DotProductOp):
        return {}
    weights, sent = layer.constants[0].size, op.out_streams[0]
    narrow, wide = sorted((op.in_type.bits, op.weight_type.bits))
    counts = {
        f"op_mac_{narrow}bx{wide}b": weights * sent.size // sent.shape[-1],
        f"param_weight_{op.weight_type.bits}b": weights,
    }
    if op.has_thresholds:
        counts[f"param_threshold_{op.acc_type.bits}b"] = layer.constants[1].size
    return counts
