"""The search: draw a graph, judge the pass on it, learn, and in the end shrink what failed."""

import time
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from leeboard.diagnostics.codes.passes import NeverFired
from leeboard.diagnostics.finding import SEVERITIES, Finding, Severity, at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.search.generate.assemble import build
from leeboard.search.generate.space import Recipe, Space
from leeboard.search.judge.excuses import excused
from leeboard.search.judge.judge import Judge, Verdict
from leeboard.search.reduce.shrinking import Case, Shrinker
from leeboard.search.report import Fault, Report
from leeboard.search.steer.steering import Sampler
from leeboard.search.triage import Triage
from leeboard.support.errors import LeeboardError

# The share of the time that goes into searching, once there is something to shrink.
_SEARCH_SHARE = 0.8
# However little time is left, the faults that were found get this long to be shrunk.
_LEAST_SHRINK_SECONDS = 3.0
# No further fault is traced to its line after this long.
_LOCATING_SECONDS = 2.0
# A pass that has not fired yet gets this many times the graphs, which cost little, and never so
# few that bad luck would fail it.
_IDLE_ALLOWANCE, _LEAST_IDLE_GRAPHS = 4, 200
_ALWAYS_REPEATED = 20
_TELLING_CHANGES = 100
_KEPT_GRAPHS = 300


@dataclass(frozen=True)
class Budget:
    """The search ends after `examples` graphs or `seconds` of CPU time, whichever comes first,
    or at the first finding as grave as `stop_on`. With no examples, only given models are
    tried, and the pass need not change any unless it `must_fire`.
    """

    examples: int = 1500
    seconds: float = 17.0
    stop_on: Severity | None = None
    must_fire: bool = False

    def __post_init__(self) -> None:
        if self.examples < 0 or not self.seconds > 0:
            raise LeeboardError(
                f"a budget of {self.examples} examples and {self.seconds} seconds is no budget",
                "give 0 or more examples, and more than 0 seconds",
            )


def explore(
    judge: Judge,
    budget: Budget | None = None,
    *,
    seed: int = 0,
    space: Space | None = None,
    models: Iterable[object] = (),
) -> Report:
    """Property-test a pass on `models`, and then on graphs generated from `space`."""
    search = _Search(judge, budget or Budget(), seed, space or Space())
    for model in models:
        search.try_given(freeze(model))
    while search.should_go_on():
        search.try_generated()
    return search.report()


class _Search:
    def __init__(self, judge: Judge, budget: Budget, seed: int, space: Space) -> None:
        self._judge, self._budget, self._seed = judge, budget, seed
        self._sampler = Sampler(space, judge.hints, seed)
        self._started = time.process_time()
        self._drawn = 0
        self._seen: set[Hashable] = set()
        self._outcomes: Counter[str] = Counter()
        self._refusals: Counter[str] = Counter()
        self._fired_on: list[FrozenModel] = []
        self._sound: list[FrozenModel] = []
        self._cases: list[Case] = []
        self._excused: list[tuple[Case, frozenset[str]]] = []
        self._notes: dict[Hashable, Case] = {}
        self._should_stop = False

    def should_go_on(self) -> bool:
        budget, fired = self._budget, self._outcomes["fired"]
        examples = budget.examples
        if examples and not fired and not self._cases:
            examples = max(_IDLE_ALLOWANCE * examples, _LEAST_IDLE_GRAPHS)
        seconds = budget.seconds * (_SEARCH_SHARE if self._cases else 1)
        in_time = time.process_time() - self._started < seconds or not self._drawn
        return self._drawn < examples and in_time and not self._should_stop

    def try_given(self, model: FrozenModel) -> None:
        if not self._should_stop:
            verdict = self._judge.judge(model)
            self._count(model, verdict, is_tidy=True)
            for finding in verdict.findings:
                self._keep(Case(finding, model, verdict.after))

    def try_generated(self) -> None:
        drawn = self._sampler.draw()
        recipe, model = drawn.recipe, drawn.built.model
        self._drawn += 1
        if (mark := fingerprint(model)) in self._seen:
            return
        self._seen.add(mark)
        repeat = self._outcomes["fired"] < _ALWAYS_REPEATED or self._drawn % 4 == 0
        verdict = self._judge.judge(model, repeat=repeat)
        self._count(model, verdict, is_tidy=not recipe.traits & self._judge.excuses.for_faults)
        self._sampler.learn(drawn, verdict)
        for finding in verdict.findings:
            self._sort_out(Case(finding, model, verdict.after, recipe), recipe)

    def _sort_out(self, case: Case, recipe: Recipe) -> None:
        """Keep a case, or excuse it if its fault is gone once the preconditions are met."""
        unmet = self._judge.excuses.unmet(case.finding, recipe.traits)
        if self._judge.excuses.trips_on_custom_op(case.finding, case.before):
            self._excused.append((case, frozenset({"custom-ops"})))
        elif not unmet or self._has_no_excuse(case, after=_TELLING_CHANGES):
            self._keep(case)
        elif case.finding.severity != "note":
            tidied = self._tidied(case, replace(recipe, traits=recipe.traits - unmet))
            if tidied is None:
                self._excused.append((case, unmet))
            else:
                self._keep(tidied)

    def _has_no_excuse(self, case: Case, after: int) -> bool:
        """Whether the pass is there to tidy graphs: it has changed `after`, all of them untidy."""
        only_tidies = not self._fired_on and self._outcomes["fired"] >= after
        return only_tidies and case.finding.rule != "pass-crashed"

    def report(self) -> Report:
        cases = self._shrunk()
        end = time.process_time() + _LOCATING_SECONDS
        faults = []
        for case in cases:
            finding = case.finding
            if time.process_time() < end:
                finding = self._judge.locate(finding, case.before, case.after)
            faults.append(Fault(finding, case.before, case.after))
        must_fire = self._budget.examples or self._budget.must_fire
        if must_fire and not self._outcomes["fired"] and not faults:
            faults.append(Fault(self._never_fired()))
        faults += [Fault(case.finding, case.before, case.after) for case in self._notes.values()]
        return Report(
            name=self._judge.subject.name,
            spec=self._judge.subject.spec,
            contract=self._judge.contract,
            seed=self._seed,
            graphs=self._outcomes.total(),
            fired=self._outcomes["fired"],
            crashed=self._outcomes["crashed"],
            refusals=dict(self._refusals.most_common()),
            faults=tuple(sorted(faults, key=lambda f: SEVERITIES.index(f.finding.severity))),
            seconds=time.process_time() - self._started,
            fired_on=tuple(self._fired_on),
        )

    def _tidied(self, case: Case, recipe: Recipe) -> Case | None:
        built = build(self._sampler.space, recipe)
        if built is None or built.model == case.before:
            return built and replace(case, recipe=recipe)
        found = case.again(self._judge, built.model)
        return found and replace(found, recipe=recipe)

    def _count(self, model: FrozenModel, verdict: Verdict, *, is_tidy: bool) -> None:
        self._outcomes[verdict.outcome] += 1
        if verdict.reason is not None:
            self._refusals[verdict.reason] += 1
        if verdict.outcome == "fired" and is_tidy and len(self._fired_on) < _KEPT_GRAPHS:
            self._fired_on.append(model)
        is_sound = verdict.outcome == "fired" and not at_least(verdict.findings, "error")
        if is_sound and len(self._sound) < _KEPT_GRAPHS:
            self._sound.append(model)

    def _keep(self, case: Case) -> None:
        if case.finding.severity != "note":
            self._cases.append(case)
            stop_on = self._budget.stop_on
            self._should_stop |= bool(stop_on and at_least([case.finding], stop_on))
        elif case.kind not in self._notes or case.size < self._notes[case.kind].size:
            self._notes[case.kind] = case

    def _shrunk(self) -> list[Case]:
        noted = {case.finding.rule for case in self._cases}
        for case, unmet in sorted(self._excused, key=lambda each: (len(each[1]), each[0].size)):
            if self._has_no_excuse(case, after=0) and not self._should_stop:
                self._cases.append(case)
            elif case.finding.rule not in noted:
                note = replace(case, finding=excused(case.finding, unmet))
                self._notes.setdefault(case.finding.rule, note)
        end = max(self._started + self._budget.seconds, time.process_time() + _LEAST_SHRINK_SECONDS)
        shrinker = Shrinker(self._judge, self._sampler.space, end)
        return Triage(shrinker, self._sampler.named_ops, self._sound).distinct_faults(self._cases)

    def _never_fired(self) -> Finding:
        name, tried = self._judge.subject.name, self._outcomes.total()
        refusals = (f"it refused {n}: {reason}" for reason, n in self._refusals.most_common(1))
        return NeverFired.finding(
            f"{name} changed none of {tried} graphs, so nothing about it was tested",
            pass_name=name,
            why=next(refusals, None),
            fix="if it can match at all, give it a model that it changes, or a narrower strategy",
        )
