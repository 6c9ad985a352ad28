"""In a worker: search for a pass's faults, and see what it does to given graphs."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import onnx

from leeboard.diagnostics.finding import at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.isolation.failures import as_pass_finding, fault_kind
from leeboard.isolation.workers import Pool, Watch
from leeboard.lint.judges import WatchedJudge, cpu_seconds
from leeboard.lint.records import (
    COUNTS,
    Answer,
    Evidence,
    Graph,
    Observation,
    Order,
    Unloadable,
    graphs_of,
)
from leeboard.search import Budget, Fault, Report, Verdict, explore
from leeboard.search.judge.running import serialised
from leeboard.search.report import Trial
from leeboard.support.errors import LeeboardError

_ISOLATED_EXAMPLES = 150
_LEAST_ISOLATED_SECONDS, _MOST_ISOLATED_SECONDS = 2.0, 10.0
_ISOLATED_REPLAY_SECONDS = 30.0
_REPEATED = 20
# How many of a search's graphs the other version is run on: where it went wrong, and elsewhere.
_MOST_FAILED, _MOST_OTHERS = 400, 250


def frozen_graph(graph: Graph) -> FrozenModel:
    return freeze(graph if isinstance(graph, Path) else onnx.ModelProto.FromString(graph))


def probe(order: Order, watch: Watch) -> Answer:
    started = cpu_seconds()
    pool = None if order.fatal is None else Pool(megabytes=order.megabytes, nested=True)
    try:
        judge = WatchedJudge(order, watch, pool)
    except LeeboardError as error:
        return Answer.failed(Unloadable(order.spec, error.cause, error.remedy))
    answer = _searched(judge, order, order.budget) if order.budget else Answer()
    graphs = [*order.graphs, *graphs_of(answer.faults if order.keeps_observations else ())]
    observations = {**answer.observations, **_replayed(judge, graphs, order)}
    for fault in answer.faults if order.keeps_observations else ():
        if fault.before in observations:
            needs = frozenset(as_pass_finding(fault.finding).needs)
            observations[fault.before] = replace(observations[fault.before], needs=needs)
    return replace(
        answer,
        observations=observations,
        contract=judge.contract.words,
        excuses=judge.excuses.for_crashes,
        own_lines=judge.lines,
        reached=frozenset(judge.reached),
        cut_short=answer.cut_short or judge.is_spent,
        seconds=cpu_seconds() - started,
    )


def _searched(judge: WatchedJudge, order: Order, budget: Budget) -> Answer:
    """The sum of its searches. A fault that two show is told once, with the graph of the first."""
    if judge.pool:
        reports = _isolated_searches(judge, order, budget)
    else:
        reports = [explore(judge, budget, seed=order.seed, models=order.models, focus=order.focus)]
    counts = {key: sum(getattr(each, key) for each in reports) for key in COUNTS}
    counts["graphs"] = min(counts["graphs"], judge.count)
    known = {(fault_kind(each), each.source) for each in reports[0].findings}
    faults = list(reports[0].faults)
    for report in reports[1:]:
        faults += [
            f for f in report.faults if (fault_kind(f.finding), f.finding.source) not in known
        ]
    if counts["fired"]:
        faults = [fault for fault in faults if fault.finding.rule != "never-fired"]
    last = reports[-1]
    needs = partial(judge.excuses.needs, familiar=last.familiar, stages=last.stages)
    trials = [trial for each in reports for trial in each.trials if order.keeps_observations]
    observations: dict[Graph, Observation] = {
        serialised(trial.model): replace(
            _observed(*trial[:2]), needs=needs(trial.model) | trial.unmet
        )
        for trial in _telling(trials, needs)
    }
    cut_short = any(each.cut_short for each in reports)
    return Answer(tuple(map(_evidence, faults)), observations, counts, cut_short=cut_short)


def _telling(trials: list[Trial], needs: Callable[[FrozenModel], frozenset[str]]) -> list[Trial]:
    """Small graphs of each kind in turn, where a kind is a path through the pass and its result."""
    sides: list[dict[Hashable, list[Trial]]] = [{}, {}]
    for trial in sorted(trials, key=lambda each: len(each.model.graph.nodes)):
        verdict = trial.verdict
        faults = frozenset(map(fault_kind, at_least(verdict.findings, "warning")))
        side = sides[bool(faults or verdict.refusal)]
        side.setdefault(
            (verdict.outcome, verdict.arcs, faults, not (trial.unmet or needs(trial.model))), []
        ).append(trial)

    def in_turn(kinds: Iterable[list[Trial]], most: int) -> Iterable[Trial]:
        return islice(filter(None, chain(*zip_longest(*kinds))), most)

    return [*in_turn(sides[1].values(), _MOST_FAILED), *in_turn(sides[0].values(), _MOST_OTHERS)]


def _isolated_searches(judge: WatchedJudge, order: Order, budget: Budget) -> list[Report]:
    """Shrink the graph that was fatal, and then look for the faults that it hid."""
    assert order.fatal is not None
    share = min(max(budget.seconds / 3, _LEAST_ISOLATED_SECONDS), _MOST_ISOLATED_SECONDS)
    judge.grant(share)
    fatal = explore(judge, Budget(0, share), models=[frozen_graph(order.fatal)])
    judge.grant(2 * share)
    examples = _ISOLATED_EXAMPLES if budget.examples is None else budget.examples
    brief = Budget(min(examples, _ISOLATED_EXAMPLES), share)
    return [fatal, explore(judge, brief, seed=order.seed, models=order.models, focus=order.focus)]


def _replayed(judge: WatchedJudge, graphs: list[Graph], order: Order) -> dict[Graph, Observation]:
    """The graphs of faults come first, so they are the ones that run twice and are never cut."""
    observations = {}
    if judge.pool and graphs:
        judge.grant(_ISOLATED_REPLAY_SECONDS)
    for place, graph in enumerate(dict.fromkeys(graphs)):
        if judge.is_spent:
            break
        model = frozen_graph(graph)
        repeat, check = place < _REPEATED, graph not in order.unchecked
        verdict = judge.judge(model, repeat=repeat, check=check, prove=repeat)
        if order.locates:
            located = (judge.locate(each, model, verdict.after) for each in verdict.findings)
            verdict = replace(verdict, findings=tuple(located))
        observations[graph] = _observed(model, verdict)
    return observations


def _observed(model: FrozenModel, verdict: Verdict) -> Observation:
    after = verdict.after if verdict.outcome == "fired" else None
    result = verdict.outcome if after is None else fingerprint(after, names=False)
    kept = serialised(after) if after and verdict.findings else None
    nodes = len(model.graph.nodes)
    return Observation(verdict.outcome, verdict.findings, result, nodes, kept, verdict.refusal)


def _evidence(fault: Fault) -> Evidence:
    before, after = (serialised(each) if each else None for each in (fault.before, fault.after))
    return Evidence(fault.finding, before, after)
