"""The `file:line` behind a finding, from a replay of the pass: healthy runs pay nothing."""

import ast
import linecache
import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import onnx

from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import as_proto
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.to_proto import copy_proto
from leeboard.isolation import tensor_facts
from leeboard.isolation.replay import RandomState, replaying
from leeboard.isolation.tensor_facts import Fact, Parts, facts_for, parts_of
from leeboard.isolation.tracer import Watchpoint, renamings, trace

_MOST_FINDINGS = 20
# The position and the keyword at which onnx's `make_tensor_value_info` takes a fact.
_ARGUMENTS: dict[Fact, tuple[int, str]] = {
    tensor_facts.dtype: (1, "elem_type"),
    tensor_facts.shape: (2, "shape"),
}


def with_sources(
    transform: Callable[[onnx.ModelProto], object],
    before: FrozenModel | onnx.ModelProto,
    after: FrozenModel,
    findings: Sequence[Finding],
    *,
    random_state: RandomState | None = None,
) -> list[Finding]:
    """The findings, each error and warning with the line that wrote it where that can be found.

    `transform` is given copies of `before`, and returns a model in any form; `after` is what it
    returned the first time. It runs twice more, unable to write files or start programs, and
    whatever it raises is swallowed. `random_state` is that of the first run, if it was kept.
    """
    wanted = [f for f in findings if f.source is None and f.severity != "note"][:_MOST_FINDINGS]
    if not wanted:
        return list(findings)
    state = random_state or random.getstate()
    start = as_proto(before)
    nested = any(node.subgraphs for node in after.graph.nodes)
    with replaying(state):
        result, renamed = renamings(lambda: as_proto(transform(copy_proto(start))))
    end = result if isinstance(result, onnx.ModelProto) else as_proto(after)
    names = _replayed_names(after, end)
    ends = parts_of(start, nested), parts_of(end, nested)
    points = {
        finding: point
        for finding in wanted
        if (point := _watchpoint(finding, _subjects(finding, after, names), renamed, *ends))
    }
    if points:
        with replaying(state):
            trace(lambda: transform(copy_proto(start)), list(points.values()), nested)
    return [replace(f, source=_source(points[f])) if f in points else f for f in findings]


def _replayed_names(after: FrozenModel, end: onnx.ModelProto) -> dict[str, str]:
    """A replay makes up other names than the first run did, but at the same places."""
    names: dict[str, str] = {}
    for first, again in zip(after.graph.nodes, end.graph.node):
        if first.op_type == again.op_type:
            names.update(zip((*first.inputs, *first.outputs), (*again.input, *again.output)))
    return names


def _subjects(finding: Finding, after: FrozenModel, names: dict[str, str]) -> list[str]:
    """The finding's tensor, and one that stands for its node."""
    nodes = (node for graph in after.graph.walk() for node in graph.nodes)
    outputs = next((node.outputs[:1] for node in nodes if node.label == finding.node), ())
    return [names.get(name, name) for name in (finding.tensor, *outputs) if name] or [""]


def _watchpoint(
    finding: Finding, subjects: list[str], renamed: list[tuple[str, str]], start: Parts, end: Parts
) -> Watchpoint | None:
    """The likeliest fact among those that the pass changed."""
    for fact in facts_for(finding.rule):
        for last_name in subjects:
            first_name = last_name
            for old, new in reversed(renamed):
                first_name = old if first_name == new else first_name
            if (wanted := fact(end, last_name)) != fact(start, first_name):
                return Watchpoint(fact, first_name, wanted)
    return None


def _source(point: Watchpoint) -> str | None:
    if point.hit is None:
        return None
    file, line = point.hit
    if point.fact in _ARGUMENTS:
        line = _argument_line(file, line, *_ARGUMENTS[point.fact])
    return f"{file}:{line}"


def _argument_line(file: str, line: int, position: int, keyword: str) -> int:
    """In a declaration that spans lines, the line of the argument at fault."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return line
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    ended = [call for call in calls if line in (call.lineno, call.end_lineno)]
    for inner in (node for call in ended for node in ast.walk(call) if isinstance(node, ast.Call)):
        if ast.unparse(inner.func).endswith("make_tensor_value_info"):
            given = [*inner.args[position:], *(k.value for k in inner.keywords if k.arg == keyword)]
            return given[0].lineno if given else line
    return line
