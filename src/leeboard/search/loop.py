"""The search: draw a graph, judge the pass on it, learn, and in the end shrink what failed."""

import gc
import time
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from leeboard.diagnostics.codes.passes import NeverFired
from leeboard.diagnostics.finding import SEVERITIES, Finding, at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.isolation.failures import error_text
from leeboard.isolation.own_code import Arc, Line
from leeboard.ops.catalogue import is_hardware
from leeboard.search.budget import Budget, Meter
from leeboard.search.generate.assemble import build
from leeboard.search.generate.space import Recipe, Space
from leeboard.search.generate.vocabulary import InstalledVocabulary
from leeboard.search.judge.checking import flaws_of
from leeboard.search.judge.excuses import excused
from leeboard.search.judge.judge import Judge, Verdict
from leeboard.search.judge.running import serialised
from leeboard.search.judge.unusual import kept_preconditions, stages_of
from leeboard.search.reduce.shrinking import Case, Shrinker
from leeboard.search.report import Fault, Report, Trial
from leeboard.search.steer.steering import Sampler
from leeboard.search.triage import Triage

# A pass that has not fired yet gets this many times the graphs, which cost little, and never so
# few that bad luck would fail it.
_IDLE_ALLOWANCE, _LEAST_IDLE_GRAPHS = 4, 200
_ALWAYS_REPEATED, _THEN_EVERY = 20, 10
# A pass that has changed only untidy graphs is there to tidy them: surely after the first count,
# and at the end of a search after the second.
_TELLING_CHANGES, _LEAST_CHANGES = 100, 3
_KEPT_GRAPHS = 300
_MOST_LOCATED = 16
# Once a pass has changed this many graphs, the kinds of node that none had are of another stage.
_TELLING_STAGES = 10


def explore(
    judge: Judge,
    budget: Budget | None = None,
    *,
    seed: int = 0,
    space: Space | None = None,
    models: Iterable[object] = (),
    focus: Collection[Line] = (),
) -> Report:
    """Property-test a pass on `models`, and then on graphs varied from them or generated from
    `space`. The search is steered towards the lines in `focus`.
    """
    space = space or Space()
    if judge.excuses.is_flow:
        space = replace(space, is_flow=True, vocabulary=InstalledVocabulary())
    search = _Search(judge, budget or Budget(), seed, space, focus)
    with _rare_collections():
        for model in models:
            search.try_given(freeze(model))
        search.generate()
        return search.report()


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A search keeps many small records, and Python would scan them again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class _Search:
    def __init__(
        self, judge: Judge, budget: Budget, seed: int, space: Space, focus: Collection[Line]
    ) -> None:
        self._judge, self._excuses, self._budget, self._seed = judge, judge.excuses, budget, seed
        self._sampler = Sampler(space, judge.hints, seed, judge.excuses.unusual, focus)
        self._started = time.process_time()
        self._meter = Meter(budget)
        self._focus, self._drawn = frozenset(focus), 0
        self._seen: set[bytes] = set()
        self._outcomes: Counter[str] = Counter()
        self._refusals: Counter[str] = Counter()
        self._arcs: set[Arc] = set()
        # The unusual traits that the user's own models have, and the stages at which it fired.
        self._familiar: set[str] = set()
        self._stages: set[str] = set()
        self._trials: list[Trial] = []
        self._tidy_changes = 0
        self._sound: list[FrozenModel] = []
        self._cases: list[Case] = []
        self._excused: list[tuple[Case, frozenset[str]]] = []
        self._notes: dict[Hashable, Case] = {}
        self._should_stop = False

    def try_given(self, model: FrozenModel) -> None:
        if not self._should_stop:
            verdict = self._judge.judge(model)
            if verdict.outcome != "idle":
                self._familiar |= self._excuses.unusual_in(model)
            self._count(model, verdict, frozenset())
            for finding in verdict.findings:
                self._keep(Case(finding, model, verdict.after))
            if self._budget.examples != 0:
                self._sampler.given(model, verdict)

    def generate(self) -> None:
        # Real models can take long, and must not use up the time of the generated ones.
        self._meter = Meter(self._budget)
        while self._should_go_on():
            self._try_generated()

    def _should_go_on(self) -> bool:
        examples = self._budget.examples
        if examples and not self._outcomes["fired"] and not self._cases:
            examples = max(_IDLE_ALLOWANCE * examples, _LEAST_IDLE_GRAPHS)
        if self._should_stop or (examples is not None and self._drawn >= examples):
            return False
        return not self._drawn or self._meter.may_search(self._drawn, has_faults=bool(self._cases))

    def _try_generated(self) -> None:
        drawn = self._sampler.draw()
        recipe, model = drawn.recipe, drawn.built.model
        self._drawn += 1
        self._meter.spend_on_drawing()
        if (raw := serialised(model)) in self._seen:
            return
        self._seen.add(raw)
        repeat = self._outcomes["fired"] < _ALWAYS_REPEATED or self._drawn % _THEN_EVERY == 0
        verdict = self._judge.judge(model, repeat=repeat, quick=True, prove=repeat)
        self._meter.spend(verdict.work)
        if _is_flawed(model, recipe, verdict):
            return
        self._count(model, verdict, recipe.all_traits)
        self._sampler.learn(drawn, verdict)
        for finding in verdict.findings:
            self._sort_out(Case(finding, model, verdict.after, recipe), recipe)

    def _sort_out(self, case: Case, recipe: Recipe) -> None:
        """Keep a case, or excuse it if its fault is gone once the preconditions are met."""
        is_crash = case.finding.rule == "pass-crashed"
        at_risk = self._excuses.at_risk(recipe.all_traits, is_crash=is_crash)
        if not at_risk or self._has_no_excuse(case, after=_TELLING_CHANGES):
            self._keep(case)
        elif case.finding.severity != "note":
            if tidied := self._tidied(case, recipe.without(at_risk)):
                self._keep(tidied)
            elif unmet := at_risk - kept_preconditions(case.before):
                self._excused.append((case, unmet))
            else:
                # Shrinking this recipe could lead to a graph that does break one.
                self._keep(replace(case, recipe=None))

    def _has_no_excuse(self, case: Case, after: int) -> bool:
        return self._only_tidies(after) and case.finding.rule != "pass-crashed"

    def _only_tidies(self, after: int) -> bool:
        """Whether the pass is there to tidy graphs: it has changed `after`, all of them untidy."""
        return not self._tidy_changes and self._outcomes["fired"] >= after

    def report(self) -> Report:
        faults: list[Fault] = []
        located = 0
        for case in sorted(self._shrunk(), key=lambda each: len(self._needs(each.before))):
            finding = case.finding
            if located < _MOST_LOCATED:
                # A crash has its line already.
                located += finding.rule != "pass-crashed"
                finding = self._judge.locate(finding, case.before, case.after)
            finding = self._with_import_error(finding, case.before)
            graded = self._excuses.graded(finding, self._needs(case.before))
            faults.append(Fault(graded, case.before, case.after))
        must_fire = self._budget.examples != 0 or self._budget.must_fire
        if must_fire and not self._outcomes["fired"]:
            faults.append(Fault(self._never_fired(faults)))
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
            trials=tuple(
                map(_as_tidy, self._trials) if self._only_tidies(_LEAST_CHANGES) else self._trials
            ),
            familiar=frozenset(self._familiar),
            stages=self._known_stages(),
            own_lines=self._judge.lines,
            reached=frozenset((file, line) for file, _, line in self._arcs),
            cut_short=self._meter.has_cut_short,
        )

    def _with_import_error(self, finding: Finding, model: FrozenModel) -> Finding:
        """qonnx's registry hides why it cannot find a layer, so the crash would be a riddle."""
        error = self._sampler.space.vocabulary.import_error
        if not error or finding.rule != "pass-crashed":
            return finding
        if not any(map(is_hardware, model.graph.nodes)):
            return finding
        effect = f"FINN's layers cannot be imported here: {error_text(error)}"
        return replace(finding, effects=(*finding.effects, effect))

    def _needs(self, model: FrozenModel) -> frozenset[str]:
        return self._excuses.needs(model, self._familiar, self._known_stages())

    def _known_stages(self) -> frozenset[str]:
        return frozenset(self._stages if self._outcomes["fired"] >= _TELLING_STAGES else ())

    def _tidied(self, case: Case, recipe: Recipe) -> Case | None:
        built = build(self._sampler.space, recipe)
        if built is None or built.model == case.before:
            return built and replace(case, recipe=recipe)
        verdict = self._judge.judge(built.model)
        self._meter.spend(verdict.work)
        found = case.among(built.model, verdict)
        if found:
            self._trials.append(self._trial(built.model, verdict, recipe.all_traits))
        return found and replace(found, recipe=recipe)

    def _trial(self, model: FrozenModel, verdict: Verdict, traits: frozenset[str]) -> Trial:
        is_crash = verdict.outcome in ("crashed", "refused")
        at_risk = self._excuses.at_risk(traits, is_crash=is_crash)
        return Trial(model, verdict, at_risk and at_risk - kept_preconditions(model))

    def _count(self, model: FrozenModel, verdict: Verdict, traits: frozenset[str]) -> None:
        self._outcomes[verdict.outcome] += 1
        self._arcs |= verdict.arcs
        if verdict.reason is not None:
            self._refusals[verdict.reason] += 1
        is_in_focus = self._focus and any((arc[0], arc[2]) in self._focus for arc in verdict.arcs)
        if verdict.outcome != "idle" or is_in_focus:
            self._trials.append(self._trial(model, verdict, traits))
        if verdict.outcome == "fired":
            self._tidy_changes += not self._trials[-1].unmet
            self._stages |= stages_of(model)
            if len(self._sound) < _KEPT_GRAPHS and not at_least(verdict.findings, "error"):
                self._sound.append(model)

    def _keep(self, case: Case) -> None:
        if case.finding.severity != "note":
            self._cases.append(case)
            if stop_on := self._budget.stop_on:
                graded = self._excuses.graded(case.finding, self._needs(case.before))
                self._should_stop |= bool(at_least([graded], stop_on))
        elif case.kind not in self._notes or case.size < self._notes[case.kind].size:
            self._notes[case.kind] = case

    def _shrunk(self) -> list[Case]:
        noted = {case.finding.rule for case in self._cases}
        for case, unmet in sorted(self._excused, key=lambda each: (len(each[1]), each[0].size)):
            if self._has_no_excuse(case, after=_LEAST_CHANGES) and not self._should_stop:
                self._cases.append(case)
            elif case.finding.rule not in noted:
                note = replace(case, finding=excused(case.finding, unmet))
                self._notes.setdefault(case.finding.rule, note)
        self._meter.start_shrinking()
        shrinker = Shrinker(self._judge, self._sampler.space, self._meter, self._needs)
        return Triage(shrinker, self._sampler.named_ops, self._sound).distinct_faults(self._cases)

    def _never_fired(self, faults: list[Fault]) -> Finding:
        """An error, unless the pass has one already, which is then the likely cause."""
        name, tried = self._judge.subject.name, self._outcomes.total()
        reasons = [f"it refused {n}: {reason}" for reason, n in self._refusals.most_common(1)]
        if crashes := self._outcomes["crashed"]:
            reasons.append(f"it crashed on {crashes}")
        has_error = at_least((fault.finding for fault in faults), "error")
        return NeverFired.finding(
            f"{name} changed none of {tried} graphs, so nothing about it was tested",
            severity="warning" if has_error else "error",
            pass_name=name,
            why="; ".join(reasons) or None,
            fix="if it can match at all, give it a model that it changes, or a narrower strategy",
        )


def _as_tidy(trial: Trial) -> Trial:
    """For a pass that is there to tidy graphs, which has no excuse for what it does to them."""
    return trial._replace(unmet=frozenset()) if trial.verdict.outcome == "fired" else trial


def _is_flawed(model: FrozenModel, recipe: Recipe, verdict: Verdict) -> bool:
    """Whether edits broke a graph, so that what a pass does to it is no fault of the pass."""
    if not recipe.edits or not (verdict.refusal or at_least(verdict.findings, "warning")):
        return False
    is_grave = bool(verdict.refusal or at_least(verdict.findings, "error"))
    new = flaws_of(model, execute=is_grave) - {"stream-width"}
    return bool(new and new - (flaws_of(recipe.start, execute=False) if recipe.start else set()))
