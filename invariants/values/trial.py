"""Running one graph, or the two around a pass, on each sample."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product
from typing import Any

import numpy as np

from leeboard.graph.dtypes import is_float, numpy_dtype
from leeboard.graph.frozen import UNKNOWN, Declaration, format_shape
from leeboard.graph.samples import Feed
from leeboard.invariants.change import Change
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.comparison import RunComparison
from leeboard.invariants.values.declarations import mismatches, shaped_by_values
from leeboard.invariants.values.inputs import NoInputsError, generate_feeds
from leeboard.invariants.values.outcome import Outcome
from leeboard.invariants.values.quantisation import QuantisationBounds, calibration_feeds
from leeboard.invariants.values.run import executor_of
from leeboard.numerics.arrays import is_numeric, is_real, readings
from leeboard.numerics.executor import Execution
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.infer import shapes_conflict
from leeboard.ops.runtime import PLAIN_DTYPES, EndlessError, NoKernelError

# Ways to lay out inputs whose shape has changed; one that explains the outputs is enough.
_MOST_LAYOUTS = 9


def try_graph(snapshot: Snapshot, feeds: Sequence[Feed] | None) -> Outcome:
    """What running one graph shows. A node that fails is a fault only on inputs that were given."""
    outcome = Outcome(snapshot)
    excused = set() if feeds else shaped_by_values(snapshot)
    stops: list[list[str]] = []
    for feed, sample in _samples(feeds or generate_feeds(snapshot), feeds, outcome):
        run = executor_of(snapshot).attempt(feed)
        for found in mismatches(snapshot, run.values):
            by_values = bool(excused) if found.scope.where else found.tensor in excused
            if not by_values or found.aspect not in ("shape", "dim"):
                outcome.mismatches.setdefault((found.tensor, found.aspect), found)
        stops.append([])
        for failure in run.failures:
            if feeds and isinstance(failure, InvalidNodeError):
                outcome.failures.setdefault(id(failure.node), (failure, sample))
            else:
                stops[-1].append(failure.cause)
        if _was_stopped(run):
            break
    for causes in sorted(stops, key=len)[:1]:
        outcome.gaps.update(dict.fromkeys(causes))
    return outcome


def try_change(change: Change) -> Outcome:
    trial = _Trial(change)
    if reason := _incomparable_inputs(change):
        trial.outcome.gaps[reason] = None
        return trial.outcome
    twins = [(change.after, old.name, new.name) for old, new in change.matching.inputs.pairs]
    generated = generate_feeds(change.before, twins, change.contract.allows("precision"))
    samples = _samples(change.feeds or generated, change.feeds, trial.outcome)
    if change.contract.allows("quantisation"):
        samples = trial.calibrate()
    for feed, sample in samples:
        trial.add(feed, sample)
        if trial.done:
            break
    return trial.finish()


class _Trial:
    """The comparison of the graphs before and after a pass, sample by sample."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self.outcome = Outcome(change.after)
        # Whether further samples can add nothing.
        self.done = False
        self._pairs = _tensors_to_compare(change)
        self._unchecked = dict.fromkeys(self._pairs, "the samples do not fit both graphs' inputs")
        self._old_mismatches: set[tuple[str, str]] = set()
        self._quantisation: QuantisationBounds | None = None

    def calibrate(self) -> Iterator[tuple[Feed, str]]:
        """The samples that a quantiser was calibrated on. Their ranges set its bounds."""
        change = self._change
        feeds = change.feeds or calibration_feeds(change.before)
        samples = list(_samples(feeds, change.feeds, self.outcome))
        self._quantisation = QuantisationBounds(change, [feed for feed, _ in samples])
        return iter(samples)

    def add(self, feed: Feed, sample: str) -> None:
        change, outcome = self._change, self.outcome
        feed = _rounded(feed, change)
        layouts = list(islice(_translations(feed, change), _MOST_LAYOUTS))
        if not layouts:
            return
        before = executor_of(change.before).attempt(feed)
        for found in mismatches(change.before, before.values):
            self._old_mismatches.add((found.tensor, found.aspect))
        explained = {each.output for each in outcome.divergences.values()}
        pairs = {now: was for now, was in self._pairs.items() if now not in explained}
        leeway = self._quantisation.of(before) if self._quantisation else {}
        attempts = []
        for translated in layouts:
            after = executor_of(change.after).attempt(translated)
            comparison = RunComparison(change, before, after, leeway)
            attempts.append((after, list(comparison.divergences(pairs, sample)), comparison.gaps))
            if not attempts[-1][1]:
                break
        after, divergences, gaps = min(attempts, key=lambda attempt: len(attempt[1]))
        outcome.gaps.update(gaps)
        for divergence in divergences:
            outcome.divergences.setdefault(divergence.tensor, divergence)
        self._note_coverage(before, after)
        if all(name in before.values for name, _ in change.before.graph.outputs):
            self._note_failures(after, sample)
        if not any(isinstance(failure, InvalidNodeError) for failure in before.failures):
            for found in mismatches(change.after, after.values):
                outcome.mismatches.setdefault((found.tensor, found.aspect), found)
        all_differ = bool(divergences) and len(divergences) == len(pairs)
        self.done = all_differ or bool(outcome.failures) or _was_stopped(before)

    def finish(self) -> Outcome:
        outcome, was = self.outcome, self._change.matching.was
        survivors = set(was.values())
        orphaned = {aspect for name, aspect in self._old_mismatches if name not in survivors}
        anywhere = {aspect for _, aspect in self._old_mismatches}
        outcome.mismatches = {
            (name, aspect): found
            for (name, aspect), found in outcome.mismatches.items()
            if (was.get(name), aspect) not in self._old_mismatches
            and aspect not in (orphaned if name in was else anywhere)
        }
        if not outcome.failures:
            for name, reason in self._unchecked.items():
                outcome.gaps[f"{name} was not compared: {reason}"] = None
        if not self._pairs and not self._change.contract.allows("values"):
            outcome.gaps["no output was compared: none corresponds to an earlier tensor"] = None
        return outcome

    def _note_coverage(self, before: Execution, after: Execution) -> None:
        for now in list(self._unchecked):
            was = self._pairs[now]
            if now in after.random and was in before.random:
                self._unchecked[now] = "it depends on a random op"
            elif is_real(old := before.values.get(was)) and old.size and not np.isfinite(old).any():
                self._unchecked[now] = "it was NaN or infinite before the pass"
            elif now in after.values and was in before.values:
                del self._unchecked[now]
            elif stops := (after if was in before.values else before).failures:
                self._unchecked[now] = stops[0].cause
            else:
                self._unchecked[now] = "nothing produces it"

    def _note_failures(self, after: Execution, sample: str) -> None:
        for failure in after.failures:
            if isinstance(failure, InvalidNodeError | NoKernelError | EndlessError):
                self.outcome.failures.setdefault(id(failure.node), (failure, sample))


def _was_stopped(run: Execution) -> bool:
    """Whether a node met the time limit, after which no more samples are tried."""
    return any(isinstance(failure, EndlessError) for failure in run.failures)


def _samples(
    feeds: Iterable[Feed], given: Sequence[Feed] | None, outcome: Outcome
) -> Iterator[tuple[Feed, str]]:
    """Each feed with what to call it."""
    dynamic = [name for name, each in outcome.snapshot.graph.fed_inputs if each.size is None]
    try:
        for index, feed in enumerate(feeds):
            shapes = [format_shape(each.shape) for each in feed.values() if is_numeric(each)]
            sizes = f", of shape {' and '.join(shapes)}" if dynamic and shapes else ""
            yield feed, f"{'sample' if given else 'generated sample'} {index}{sizes}"
    except NoInputsError as error:
        outcome.gaps[f"the graph was not run: {error.cause}; {error.remedy}"] = None


def _incomparable_inputs(change: Change) -> str | None:
    inputs = change.matching.inputs
    if inputs.added:
        return f"the graphs were not compared: input {inputs.added[0].name} is new"
    for old, new in inputs.pairs if change.contract.allows("interface") else ():
        before = change.before.main.stepped_datatype(old.name) or is_float(old.type.dtype)
        after = change.after.main.stepped_datatype(new.name) or is_float(new.type.dtype)
        if before != after:
            return f"the graphs were not compared: input {new.name} takes other values now"
    return None


def _tensors_to_compare(change: Change) -> dict[str, str]:
    """Each output; and where the interface may change, each that lives on as an inner tensor."""
    matching, allows = change.matching, change.contract.allows
    if allows("values"):
        return {}
    pairs = {new.name: old.name for old, new in matching.outputs.pairs}
    if not allows("interface"):
        return pairs
    old_outputs = {name for name, _ in change.before.graph.outputs}
    new_outputs = {name for name, _ in change.after.graph.outputs}
    found = {}
    for now, was in matching.was.items():
        moved = now in matching.same and (now in new_outputs or was in old_outputs)
        old, new = change.before.types.get(was, UNKNOWN), change.after.types.get(now, UNKNOWN)
        same_size = len({old.size, new.size} - {None}) < 2
        alike = same_size and is_float(old.dtype) == is_float(new.dtype)
        if alike and (moved or pairs.get(now) == was):
            found[now] = was
    return found


def _rounded(feed: Feed, change: Change) -> Feed:
    """The feed in values that both graphs' inputs can hold."""
    rounded = dict(feed)
    for old, new in change.matching.inputs.pairs:
        if is_real(array := feed[old.name]) and new.type.dtype in ("float16", "float32"):
            rounded[old.name] = array.astype(new.type.dtype).astype(array.dtype)
    return rounded


def _translations(feed: Feed, change: Change) -> Iterator[Feed]:
    pairs = change.matching.inputs.pairs
    movable = change.contract.allows("interface")
    choices = [_as_input(feed[old.name], new, movable) for old, new in pairs]
    for chosen in product(*choices):
        yield {new.name: value for (_, new), value in zip(pairs, chosen)}


def _as_input(value: Any, port: Declaration, movable: bool) -> list[Any]:
    dtype, shape, _ = port.type
    if not is_numeric(value) or dtype is None or dtype not in PLAIN_DTYPES:
        return [value]
    if dtype == "string":
        return []
    array = value.astype(numpy_dtype(dtype), copy=False)
    if not np.array_equal(array, value, equal_nan=True):
        return []
    fits = not shapes_conflict(shape, array.shape)
    if not movable or shape is None:
        return [array] if fits else []
    wanted = array.shape if fits else tuple(dim if isinstance(dim, int) else -1 for dim in shape)
    try:
        wanted = array.reshape(wanted).shape
    except ValueError:
        return []
    return [np.asarray(view, order="C") for view in readings(array, wanted)]
