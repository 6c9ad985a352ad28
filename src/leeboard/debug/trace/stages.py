"""Tracing a build stage by stage, from its float reference to its Verilog, until one differs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from leeboard.artifacts.folder import REFERENCE
from leeboard.artifacts.network import BACKENDS, open_network
from leeboard.debug.trace import structure
from leeboard.debug.trace.backends import backend_side
from leeboard.debug.trace.compare import compare, stopped
from leeboard.debug.trace.feeds import carried_over, load_feeds
from leeboard.debug.trace.records import Trace
from leeboard.debug.trace.sides import Side, open_side
from leeboard.diagnostics.wording import counted
from leeboard.graph.frozen import FrozenGraph
from leeboard.graph.samples import Feed
from leeboard.interop.flow_folder import read_build
from leeboard.ops.base import InvalidNodeError
from leeboard.report.trace_records import StageResult
from leeboard.support.errors import LeeboardError, MissingToolError, suggest

_FIRST_COMPILED = "step_streamline"
_NOT_REACHED = "not reached"


class BuildStages:
    """The stages of a build of ours or of FINN's, by name."""

    def __init__(self, folder: Path) -> None:
        build = read_build(folder)
        self._root, reference = build.root, build.root / REFERENCE
        self._files = {"reference": reference} if reference.is_file() else {}
        self._files |= {each.step or each.path.stem: each.path for each in build.checkpoints}
        self._missing = build.missing
        self.names = [*self._files, *BACKENDS]

    def side(self, name: str) -> Side:
        name = self._known(name)
        if name in self._files:
            return open_side(self._files[name], name)
        return backend_side(open_network(self._root, allow_edits=True), name)

    def trace(self, inputs: Path | None, last: str | None = None) -> Trace:
        """Each stage against the one before. The tensors are those of the stage that differs, or
        else of the last that was compared with the first.
        """
        (base,), feeds = load_feeds([self.side(self.names[0])], inputs)
        if failures := base.run(feeds[:1])[0].failures:
            raise failures[0]
        names = self.names[: self.names.index(self._known(last)) + 1] if last else self.names
        stages = [StageResult(base.name, True, "the others are compared with it")]
        previous, shown = base, None
        for name in names[1:]:
            if shown and shown.first_divergence:
                stages.append(StageResult(name, None, _NOT_REACHED))
                continue
            try:
                side = self.side(name)
                if self._is_before_reference(name) and _differ_by_design(base.graph, side.graph):
                    raise LeeboardError("a later step adds a quantiser to the network")
                trace = _compared(previous, side, carried_over(feeds, base, previous))
            except LeeboardError as error:
                stages.append(StageResult(name, None, error.cause))
                continue
            stages.append(StageResult(name, trace.first_divergence is None, _summary(trace)))
            shown = trace if previous is base or trace.first_divergence else shown
            previous = previous if side.recorder or self._is_before_reference(name) else side
        if shown is None:
            reason = f": {stages[1].note}" if stages[1:] else ""
            raise LeeboardError(
                f"no stage could be compared with {base.name}{reason}", "run more of the build"
            )
        return replace(shown, stages=tuple(stages), notes=(*shown.notes, *self._notes(stages)))

    def _known(self, name: str) -> str:
        name = f"step_{name}" if f"step_{name}" in self._files else name
        if name not in self.names:
            raise LeeboardError(f"{self._root} has no stage {name!r}", suggest(name, self.names))
        return name

    def _is_before_reference(self, name: str) -> bool:
        return (
            "reference" in self._files
            and _FIRST_COMPILED in self._files
            and self.names.index(name) < self.names.index(_FIRST_COMPILED)
        )

    def _notes(self, stages: Sequence[StageResult]) -> Iterator[str]:
        if self._missing:
            yield f"these steps left no checkpoint: {', '.join(self._missing)}"
        if left := [s.name for s in stages if s.passed is None and s.note != _NOT_REACHED]:
            yield f"left out: {', '.join(left)}"


def _compared(previous: Side, side: Side, feeds: Sequence[Feed]) -> Trace:
    """The trace of two stages. An invalid graph, or code that does not compile, diverges."""
    try:
        return compare(previous, side, feeds)
    except InvalidNodeError as error:
        return stopped(previous.name, side.name, len(feeds), error.node.label, error.cause)
    except LeeboardError as error:
        if side.recorder is None or isinstance(error, MissingToolError):
            raise
        return stopped(previous.name, side.name, len(feeds), None, error.cause)


def _differ_by_design(reference: FrozenGraph, earlier: FrozenGraph) -> bool:
    """Whether the build was told to quantise something, such as its input, after that step."""

    def quantisers(graph: FrozenGraph) -> int:
        fed = structure.depths(graph)
        return sum(structure.role(n) == "quantiser" and n.outputs[0] in fed for n in graph.nodes)

    return quantisers(reference) > quantisers(earlier)


def _summary(trace: Trace) -> str:
    if first := trace.first_divergence:
        return f"differs from {trace.a} in {first.node or 'the simulator'}"
    ties = sum(each.ties for each in trace.tensors)
    agreed = f"{len(trace.tensors)} tensors agree with {trace.a}"
    return f"{agreed}, but for {counted(ties, 'tie')}" if ties else agreed
