"""A build's summary, as text for a terminal and as a table for a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

from leeboard.diagnostics.wording import abridged, printable

Facts = Mapping[str, Any]

_NAMES_SHOWN = 3


def summary_text(facts: Facts, clock_ns: float, score: Facts | None) -> str:
    """`facts` is the build's JSON, and `score` its count of right labels."""
    rows = [f"  {label:<10}{text}" for label, text in _rows(facts, clock_ns, score)]
    return "\n".join(map(printable, [_title(facts), *rows]))


def summary_html(facts: Facts, clock_ns: float, score: Facts | None) -> str:
    found = [(each["severity"], f"{each['rule']}: {each['message']}") for each in facts["findings"]]
    cells = "".join(
        f'<tr><th>{label}</th><td style="text-align: left">{escape(text)}</td></tr>'
        for label, text in (*_rows(facts, clock_ns, score), *found)
    )
    return f"<table><caption>{escape(_title(facts))}</caption>{cells}</table>"


def _title(facts: Facts) -> str:
    root, last = facts["output"], facts["steps"][-1:]
    if facts["status"] == "complete":
        return f"Built {root}"
    if facts["status"] == "failed" or not last:
        return f"The build in {root} failed{''.join(f'; the last good step is {s}' for s in last)}."
    return f"Stopped after {last[0]} in {root}"


def _rows(facts: Facts, clock_ns: float, score: Facts | None) -> list[tuple[str, str]]:
    if facts["status"] == "failed":
        return []
    rows = [
        (port["direction"], "{name}: {datatype}{shape}, {width_bits} bits a beat".format(**port))
        for port in facts["ports"] or ()
    ]
    by_reason: dict[str, list[str]] = {}
    for node in facts["host_nodes"] or ():
        by_reason.setdefault(node["why"], []).append(f"{node['name']} ({node['op']})")
    for why, nodes in by_reason.items():
        rows.append(("on host", f"{abridged(nodes, _NAMES_SHOWN)}: {why}"))
    if cycles := facts["cycles_per_frame"]:
        rate = f"{1e9 / clock_ns / cycles:,.0f} frames/s at {1000 / clock_ns:g} MHz"
        rows.append(("rate", f"{cycles:,} cycles a frame, {rate}"))
    if latency := facts["latency_cycles"]:
        rows.append(("latency", f"{latency:,} cycles, {latency * clock_ns / 1000:,.1f} us"))
    if facts["fifo_bits"] is not None:
        rows.append(("FIFOs", f"{facts['fifo_bits']:,} bits"))
    if total := facts["resources"]:
        boards = abridged(facts["fits"] or (), _NAMES_SHOWN) or "no known board"
        rows.append(("estimate", f"{_counts(total)}; fits {boards}"))
    if timing := facts["timing"]:
        rows += [("routed", _counts(timing["resources"]))] if timing["resources"] else []
        path = ", ".join(
            f"{ns:.1f} ns in {name}" for name, ns in timing["critical_path_ns"].items()
        )
        met = "meets {clock_mhz:g} MHz, and reaches {fmax_mhz:.1f}".format(**timing)
        rows.append(("timing", f"{met}; the longest path has {path}"))
    rows += _proof_rows(facts["proof"]) if facts["proof"] else []
    rows.append(("verified", ", ".join(facts["verified"]) or "nothing"))
    if score:
        counted = "{right} of {samples} samples, simulated by {backend}".format(**score)
        rows.append(("accuracy", f"{facts['accuracy']:.1%} ({counted})"))
    return rows


def _counts(resources: Facts) -> str:
    return ", ".join(f"{n:,} {kind}" for kind, n in resources.items() if kind.isupper() and n)


def _proof_rows(proof: Facts) -> list[tuple[str, str]]:
    """What holds on every input, and each step that was only run on samples."""
    sampled = {name: each for name, each in proof["steps"].items() if each["verdict"] != "proved"}
    exact = all(each.get("exact", True) for each in proof["steps"].values())
    count = len(proof["steps"])
    steps = f"{count - len(sampled)} of {count} steps" if sampled else "every step"
    text = f"{steps}, on every input" + ", ties aside" * (not exact)
    if files := proof["files_read_back"]:
        text += f"; {files:,} memory files hold the graph's constants"
    return [
        ("proved", text),
        *(("sampled", f"{n}: {each['reason']}") for n, each in sampled.items()),
    ]
