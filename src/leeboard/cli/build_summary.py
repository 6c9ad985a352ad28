"""What `leeboard build` says at its end."""

import json
from pathlib import Path
from typing import Any

from leeboard.build_steps.runner import BuildResult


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
    }


def summary_lines(result: BuildResult, root: Path) -> list[str]:
    facts, clock_ns = summary(result, root), result.manifest.clock_ns
    if facts["status"] == "failed":
        last = f"; the last good step is {facts['steps'][-1]}" if facts["steps"] else ""
        return [f"The build in {root} failed{last}."]
    rows = []
    if cycles := facts["cycles_per_frame"]:
        rate = f"{1e9 / clock_ns / cycles:,.0f} frames/s at {1000 / clock_ns:g} MHz"
        rows.append(("rate", f"{cycles:,} cycles a frame, {rate}"))
    if latency := facts["latency_cycles"]:
        rows.append(("latency", f"{latency:,} cycles, {latency * clock_ns / 1000:,.1f} us"))
    if facts["fifo_bits"] is not None:
        rows.append(("FIFOs", f"{facts['fifo_bits']:,} bits"))
    if total := facts["resources"]:
        counts = ", ".join(f"{n:,} {kind}" for kind, n in total.items() if kind.isupper() and n)
        fits = f"fits {facts['fits'][0]} and up" if facts["fits"] else "fits no known board"
        rows.append(("estimate", f"{counts}; {fits}"))
    rows.append(("verified", ", ".join(result.verified) or "nothing"))
    if result.accuracy:
        backend, right, samples = result.accuracy
        score = f"{right / samples:.1%} ({right} of {samples} samples, simulated by {backend})"
        rows.append(("accuracy", score))
    ending = "Built" if facts["status"] == "complete" else f"Stopped after {facts['steps'][-1]} in"
    return [f"{ending} {root}", *(f"  {label:<10}{text}" for label, text in rows)]


def _report(root: Path, name: str) -> dict[str, Any]:
    path = root / "report" / f"{name}.json"
    report: dict[str, Any] = json.loads(path.read_text()) if path.is_file() else {}
    return report
