"""In a worker: search for a pass's faults, and see what it does to given graphs."""

from dataclasses import replace
from pathlib import Path

import onnx

from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.isolation.failures import fault_kind
from leeboard.isolation.workers import Pool, Watch
from leeboard.lint.judges import WatchedJudge, cpu_seconds, serialised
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
from leeboard.support.errors import LeeboardError

_ISOLATED_EXAMPLES = 150
_LEAST_ISOLATED_SECONDS = 2.0
_ISOLATED_REPLAY_SECONDS = 30.0
_REPEATED = 20


def frozen_graph(graph: Graph) -> FrozenModel:
    return freeze(graph if isinstance(graph, Path) else onnx.ModelProto.FromString(graph))


def probe(order: Order, watch: Watch) -> Answer:
    started = cpu_seconds()
    pool = None if order.fatal is None else Pool(megabytes=order.megabytes, nested=True)
    try:
        judge = WatchedJudge(order.spec, order.allow, watch, pool)
    except LeeboardError as error:
        return Answer.failed(Unloadable(order.spec, error.cause, error.remedy))
    answer = _searched(judge, order) if order.seconds else Answer()
    graphs = [*order.graphs, *graphs_of(answer.faults if order.keeps_observations else ())]
    return replace(
        answer,
        observations={**answer.observations, **_replayed(judge, graphs, order)},
        contract=judge.contract.words,
        seconds=cpu_seconds() - started,
    )


def _searched(judge: WatchedJudge, order: Order) -> Answer:
    """The sum of two searches. A fault that both show is told once, with the graph of the first."""
    if judge.pool:
        first, second = _isolated_searches(judge, order)
    else:
        # Real models can take long, and must not use up the time of the generated ones.
        second = explore(judge, Budget(0, order.seconds), models=order.models)
        first = explore(judge, Budget(order.examples, order.seconds), seed=order.seed)
    counts = {key: getattr(first, key) + getattr(second, key) for key in COUNTS}
    counts["graphs"] = min(counts["graphs"], judge.count)
    known = {(fault_kind(each), each.source) for each in first.findings}
    more = [f for f in second.faults if (fault_kind(f.finding), f.finding.source) not in known]
    faults = [*first.faults, *more]
    if counts["fired"] or counts["crashed"]:
        faults = [fault for fault in faults if fault.finding.rule != "never-fired"]
    observations: dict[Graph, Observation] = {}
    for model in first.fired_on + second.fired_on if order.keeps_observations else ():
        raw = serialised(model)
        observations[raw] = _observed(model, judge.changed[raw])
    return Answer(tuple(map(_evidence, faults)), observations, counts)


def _isolated_searches(judge: WatchedJudge, order: Order) -> tuple[Report, Report]:
    """Shrink the graph that was fatal, and then look for the faults that it hid."""
    assert order.fatal is not None
    share = max(order.seconds / 3, _LEAST_ISOLATED_SECONDS)
    judge.grant(share)
    fatal = explore(judge, Budget(0, share), models=[frozen_graph(order.fatal)])
    judge.grant(2 * share)
    budget = Budget(min(order.examples, _ISOLATED_EXAMPLES), share)
    return fatal, explore(judge, budget, seed=order.seed, models=order.models)


def _replayed(judge: WatchedJudge, graphs: list[Graph], order: Order) -> dict[Graph, Observation]:
    """The graphs of faults come first, so they are the ones that run twice and are never cut."""
    observations = {}
    if judge.pool:
        judge.grant(_ISOLATED_REPLAY_SECONDS)
    for place, graph in enumerate(dict.fromkeys(graphs)):
        if judge.is_spent:
            break
        model = frozen_graph(graph)
        verdict = judge.judge(model, repeat=place < _REPEATED)
        if order.locates:
            located = (judge.locate(each, model, verdict.after) for each in verdict.findings)
            verdict = replace(verdict, findings=tuple(located))
        observations[graph] = _observed(model, verdict)
    return observations


def _observed(model: FrozenModel, verdict: Verdict) -> Observation:
    after = verdict.after if verdict.outcome == "fired" else None
    result = verdict.outcome if after is None else fingerprint(after, names=False)
    kept = serialised(verdict.after) if verdict.after and verdict.findings else None
    return Observation(verdict.outcome, verdict.findings, result, len(model.graph.nodes), kept)


def _evidence(fault: Fault) -> Evidence:
    before, after = (serialised(each) if each else None for each in (fault.before, fault.after))
    return Evidence(fault.finding, before, after)
