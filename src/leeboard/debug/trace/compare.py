"""Comparing two sides on any number of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from leeboard.debug.trace import structure
from leeboard.debug.trace.counterparts import Matcher, Suspects
from leeboard.debug.trace.feeds import carried_over
from leeboard.debug.trace.records import TensorDiff, Trace
from leeboard.debug.trace.replay import Replay
from leeboard.debug.trace.sides import Side, with_top_k
from leeboard.diagnostics.finding import Finding
from leeboard.graph.samples import Feed
from leeboard.graph.traversal import upstream
from leeboard.numerics.arrays import is_whole
from leeboard.numerics.executor import Execution
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.report.trace_records import Verdict
from leeboard.support.errors import LeeboardError

# Every tensor of a batch of samples is in memory at once, on both sides.
_BATCH_ELEMENTS, _LARGEST_BATCH = 2**25, 64
_SEVERITY = get_args(Verdict)


class StoppedError(Exception):
    """A simulator met a deadlock or a memory error, and so has no tensors to compare."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


@dataclass(frozen=True)
class _Batch:
    """Both sides' runs of some samples. `ours` is the side that is replayed."""

    ours: Side
    theirs: Side
    free: Sequence[Execution]
    recorded: Sequence[Execution]
    start: int

    def replay(
        self, twins: dict[str, str] | None, suspects: Suspects | None = None
    ) -> tuple[list[TensorDiff], Replay]:
        values = [run.values for run in self.recorded]
        matcher = Matcher(self.ours, self.theirs, values, twins, suspects or Suspects())
        replay = Replay(matcher, self.free, self.start)
        return list(replay.comparisons()), replay


def compare(a: Side, b: Side, feeds: Sequence[Feed]) -> Trace:
    """Traces B against A on A's `feeds`. The side with more float arithmetic is replayed."""
    our_feeds, their_feeds = list(feeds), carried_over(feeds, a, b)
    a, b = _ranked_like(a, b), _ranked_like(b, a)
    ours, theirs = sorted((a, b), key=lambda s: (bool(s.recorder), structure.lowering(s.graph)))
    if ours is not a:
        our_feeds, their_feeds = their_feeds, our_feeds
    rows: dict[tuple[str, str], TensorDiff] = {}
    failures: list[LeeboardError] = []
    for start, stop in _batches(ours, theirs, feeds):
        try:
            free = ours.run(our_feeds[start:stop], start)
            recorded = theirs.run(their_feeds[start:stop], start)
        except StoppedError as error:
            return stopped(a.name, b.name, len(feeds), error.finding.node, error.finding.message)
        failures += [*free[0].failures, *recorded[0].failures]
        for row in _compare_batch(_Batch(ours, theirs, free, recorded, start)):
            key = row.tensor_a, row.tensor_b
            rows[key] = _merged(rows[key], row) if key in rows else row
    places = {name: place for place, name in enumerate(ours.graph.producers)}
    found = sorted(rows.values(), key=lambda row: places[row.tensor_a])
    found = _with_unmatched(found if ours is a else [row.swapped() for row in found], b)
    trace = Trace(a.name, b.name, len(feeds), tuple(found), tuple(_notes(a, b, found, failures)))
    if trace.first_divergence is None and failures:
        raise failures[0]
    if not found:
        raise LeeboardError(
            f"no tensor of {b.name} could be paired with one of {a.name}",
            "check that both are forms of one network",
        )
    return trace


def stopped(a: str, b: str, samples: int, node: str | None, reason: str) -> Trace:
    """The trace of a side that could not run to its end, which is a divergence in itself."""
    return Trace(a, b, samples, (TensorDiff("", "", "", node or "", "fault", reason),))


def _ranked_like(side: Side, other: Side) -> Side:
    """The side with a top-k added, if it ends in scores and the other in their labels."""
    if len(side.graph.outputs) != 1 or len(other.graph.outputs) != 1 or side.recorder:
        return side
    ours, theirs = structure.output_node(side.graph), structure.output_node(other.graph)
    if not ours or not theirs or has(ours, Trait.RANKS):
        return side
    count = (other.graph.outputs[0].type.static_shape or (0,))[-1]
    is_ranking = kind(theirs) in ("TopK", "LabelSelect")
    return with_top_k(side, count) if count and is_ranking else side


def _batches(ours: Side, theirs: Side, feeds: Sequence[Feed]) -> Iterator[tuple[int, int]]:
    """Runs of samples that have one shape, and fit in memory together."""
    elements = sum(
        side.snapshot.types[name].size or 0
        for side in (ours, theirs)
        for name in side.graph.producers
        if name in side.snapshot.types
    )
    most = min(max(_BATCH_ELEMENTS // (elements + 1), 1), _LARGEST_BATCH)
    shapes = [[getattr(array, "shape", None) for array in feed.values()] for feed in feeds]
    start = 0
    for place in range(1, len(feeds) + 1):
        if place == len(feeds) or place - start == most or shapes[place] != shapes[start]:
            yield start, place
            start = place


def _compare_batch(batch: _Batch) -> list[TensorDiff]:
    a, b = batch.ours.graph, batch.theirs.graph
    twins = {name: name for name in a.producers} if a is b else structure.twins(a, b)
    if twins is not None:
        rows, _ = batch.replay(twins)
        ends = [row for row in rows if row.tensor_a in dict(a.outputs)]
        # Edits to several nodes that leave the outputs alone may make up for one another.
        outputs_differ = any(row.mismatches for row in ends)
        if not _faults(rows) or outputs_differ or structure.edited_nodes(a, b, twins) < 2:
            return rows
    rows, replay = batch.replay(None)
    if not _faults(rows):
        return rows
    narrowed, _ = batch.replay(None, _suspects(batch, rows, replay))
    return narrowed if _faults(narrowed) else rows


def _faults(rows: Sequence[TensorDiff]) -> list[TensorDiff]:
    return [row for row in rows if row.verdict == "fault"]


def _suspects(batch: _Batch, rows: Sequence[TensorDiff], replay: Replay) -> Suspects:
    """The tensors on the way to a fault. Only there may a likeness pair two that differ."""
    faults, recorded = _faults(rows), batch.recorded[0].values
    agreed = [
        row
        for row in rows
        if (row.tensor_a, row.tensor_b) not in replay.rescaled
        or is_whole(recorded[row.tensor_b].astype(np.float64))
    ]
    ours = [row.tensor_a for row in faults], {row.tensor_a for row in agreed}
    theirs = [row.tensor_b for row in faults], {row.tensor_b for row in agreed}
    a, b = batch.ours.graph, batch.theirs.graph
    return Suspects(set(upstream(a, *ours)), set(upstream(b, *theirs)))


def _merged(first: TensorDiff, second: TensorDiff) -> TensorDiff:
    worse = max(first, second, key=lambda row: (_SEVERITY.index(row.verdict), row.max_error))
    return replace(
        worse,
        elements=first.elements + second.elements,
        mismatches=first.mismatches + second.mismatches,
        ties=first.ties + second.ties,
        max_error=max(first.max_error, second.max_error),
        total_error=first.total_error + second.total_error,
        signal=first.signal + second.signal,
        noise=first.noise + second.noise,
    )


def _with_unmatched(rows: Sequence[TensorDiff], b: Side) -> list[TensorDiff]:
    compared, makers = {row.tensor_b for row in rows}, b.graph.producers

    def before(name: str) -> tuple[str, ...]:
        nodes = [makers[each] for each in upstream(b.graph, [name], compared)[:0:-1]]
        return tuple(dict.fromkeys(node.label for node in nodes if not has(node, Trait.REORDERS)))

    return [
        replace(row, unmatched=before(row.tensor_b)) if row.verdict == "fault" else row
        for row in rows
    ]


def _notes(
    a: Side, b: Side, rows: Sequence[TensorDiff], failures: Sequence[LeeboardError]
) -> Iterator[str]:
    yield from dict.fromkeys(failure.cause for failure in failures)
    compared = {row.tensor_a for row in rows}
    if missed := [name for name, _ in a.graph.outputs if name not in compared]:
        yield f"these outputs of {a.name} were not compared: {', '.join(missed)}"
    for side, other in ((a, b), (b, a)):
        if side.lacks_host and not other.lacks_host:
            yield f"{side.name} has no host's graph beside it, and was fed the network's inputs"
