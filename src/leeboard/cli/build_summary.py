"""What `leeboard build` says at its end."""

import json
from pathlib import Path
from typing import Any

from leeboard.artifacts.folder import checkpoint
from leeboard.artifacts.manifest import Manifest
from leeboard.build_steps.runner import BuildResult
from leeboard.graph.bridges import freeze
from leeboard.hardware.design import read_design
from leeboard.hardware.rtl.stitch import axi_ports
from leeboard.support.errors import LeeboardError

_NAMES_SHOWN = 3


def summary(result: BuildResult, root: Path) -> dict[str, Any]:
    """The keys that a JSON document has beside its findings."""
    sizing, estimate = _report(root, "fifo_sizing"), _report(root, "estimate_network_performance")
    measured = _report(root, "rtlsim_performance")
    cycles = sizing.get("cycles_per_frame") or estimate.get("max_cycles")
    return {
        "status": result.manifest.status,
        "output": str(root),
        "steps": [step.name for step in result.manifest.steps],
        "cycles_per_frame": measured.get("cycles_per_frame") or cycles,
        "latency_cycles": measured.get("latency_cycles") or sizing.get("latency_cycles"),
        "fifo_bits": sizing.get("total_bits"),
        "resources": _report(root, "estimate_board_fit").get("total"),
        "fits": _report(root, "estimate_board_fit").get("fits"),
        "verified": result.verified,
        "accuracy": result.accuracy and result.accuracy[1] / result.accuracy[2],
        "ports": _ports(result.manifest, root),
        "host_nodes": _report(root, "host_nodes").get("host_nodes"),
    }


def _ports(manifest: Manifest, root: Path) -> list[dict[str, Any]] | None:
    """The streams of the top level, once the accelerator has been cut out."""
    steps = [step.name for step in manifest.steps]
    if "step_create_dataflow_partition" not in steps:
        return None
    try:
        design = read_design(freeze(root / checkpoint(steps[-1])))
    except LeeboardError:
        return None
    return [
        {
            "name": name,
            "direction": "output" if link.source else "input",
            "datatype": link.stream.datatype.name,
            "shape": list(link.stream.shape),
            "width_bits": 8 * link.stream.beat_bytes,
        }
        for name, link in axi_ports(design).items()
    ]


def summary_lines(result: BuildResult, root: Path) -> list[str]:
    facts, clock_ns = summary(result, root), result.manifest.clock_ns
    if facts["status"] == "failed":
        last = f"; the last good step is {facts['steps'][-1]}" if facts["steps"] else ""
        return [f"The build in {root} failed{last}."]
    rows = [
        (port["direction"], "{name}: {datatype}{shape}, {width_bits} bits a beat".format(**port))
        for port in facts["ports"] or ()
    ]
    by_reason: dict[str, list[str]] = {}
    for node in facts["host_nodes"] or ():
        by_reason.setdefault(node["why"], []).append(f"{node['name']} ({node['op']})")
    for why, nodes in by_reason.items():
        rows.append(("on host", f"{_some(nodes)}: {why}"))
    if cycles := facts["cycles_per_frame"]:
        rate = f"{1e9 / clock_ns / cycles:,.0f} frames/s at {1000 / clock_ns:g} MHz"
        rows.append(("rate", f"{cycles:,} cycles a frame, {rate}"))
    if latency := facts["latency_cycles"]:
        rows.append(("latency", f"{latency:,} cycles, {latency * clock_ns / 1000:,.1f} us"))
    if facts["fifo_bits"] is not None:
        rows.append(("FIFOs", f"{facts['fifo_bits']:,} bits"))
    if total := facts["resources"]:
        counts = ", ".join(f"{n:,} {kind}" for kind, n in total.items() if kind.isupper() and n)
        fits = f"fits {_some(facts['fits'])}" if facts["fits"] else "fits no known board"
        rows.append(("estimate", f"{counts}; {fits}"))
    rows.append(("verified", ", ".join(result.verified) or "nothing"))
    if result.accuracy:
        backend, right, samples = result.accuracy
        score = f"{right / samples:.1%} ({right} of {samples} samples, simulated by {backend})"
        rows.append(("accuracy", score))
    ending = "Built" if facts["status"] == "complete" else f"Stopped after {facts['steps'][-1]} in"
    return [f"{ending} {root}", *(f"  {label:<10}{text}" for label, text in rows)]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def _report(root: Path, name: str) -> dict[str, Any]:
    path = root / "report" / f"{name}.json"
    report: dict[str, Any] = json.loads(path.read_text()) if path.is_file() else {}
    return report
