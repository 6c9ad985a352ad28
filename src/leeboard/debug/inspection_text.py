"""An inspection as text for a terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping

from leeboard.debug.inspection import Inspection, NodeFacts, Port
from leeboard.diagnostics.wording import printable, table
from leeboard.graph.frozen import TensorType


def as_text(facts: Inspection, every_node: bool) -> str:
    """The layers of an accelerator are always listed, and other models' nodes on request."""
    lines = [printable(facts.model), *table(_overview(facts), "  ")]
    if every_node or facts.cycles_per_frame is not None:
        heads = ("node", "op", "runs on", "output", "folding", "MACs", "cycles")
        lines += ["", *table([heads, *(_cells(node, facts) for node in facts.nodes)], "  ")]
    return "\n".join(lines)


def _overview(facts: Inspection) -> Iterator[tuple[str, str]]:
    yield "format", f"IR {facts.ir_version}; {_counts(facts.opsets)}"
    yield from (("input", _port(port)) for port in facts.inputs)
    yield from (("output", _port(port)) for port in facts.outputs)
    yield "dynamic dims", ", ".join(facts.dynamic_dims) or "none"
    inner = f" (with {facts.subgraphs} subgraphs or functions)" if facts.subgraphs else ""
    yield "ops", _counts(facts.ops) + inner
    yield "containers", _counts(facts.dtypes)
    yield "datatypes", _counts(facts.datatypes) or "none declared"
    yield "parameters", f"{facts.parameters:,}"
    unknown = sum(node.macs is None for node in facts.nodes)
    left_out = f", without {unknown} products of unknown shape" if unknown else ""
    yield "operations", f"{facts.macs:,} multiply-accumulates{left_out}"
    yield "nodes", _counts(Counter(node.place for node in facts.nodes))
    if facts.cycles_per_frame is not None:
        yield "cycles", f"{facts.cycles_per_frame:,} a frame, in the slowest layer"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _port(port: Port) -> str:
    parts = port.name, str(TensorType(port.dtype, port.shape)), port.datatype, port.layout
    return " ".join(filter(None, parts))


def _cells(node: NodeFacts, facts: Inspection) -> tuple[str, ...]:
    slowest = " (slowest)" if node.cycles == facts.cycles_per_frame else ""
    return (
        node.name,
        node.op_type,
        node.place,
        "; ".join(map(_port, node.outputs)),
        _counts(node.folding),
        "?" if node.macs is None else f"{node.macs:,}" if node.macs else "",
        "" if node.cycles is None else f"{node.cycles:,}{slowest}",
    )
