"""Judging what one pass does to one model, by every property."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from inspect import isfunction
from pathlib import Path
from typing import Literal

from leeboard.diagnostics.codes.passes import NotDeterministic, NotIdempotent
from leeboard.diagnostics.finding import Finding, Severity, at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.invariants.contract import Contract
from leeboard.isolation.blame import with_sources
from leeboard.isolation.failures import (
    as_pass_finding,
    crashed,
    death_finding,
    error_finding,
    error_text,
)
from leeboard.isolation.own_code import Arc, LineTracer, lines_of, own_definitions
from leeboard.isolation.time_limits import OverdueError, size_allowance
from leeboard.isolation.workers import Death, Pool, Watch
from leeboard.passes.foreign import AnyPass, ForeignPass, as_pass, home_module, parts_of, target_of
from leeboard.passes.lookup import parse_pass
from leeboard.search.judge.charging import Inquiry, name_of
from leeboard.search.judge.checking import Checker
from leeboard.search.judge.excuses import Excuses, excused
from leeboard.search.judge.running import Attempt, repeatably, run_pass
from leeboard.search.steer.hints import read_hints
from leeboard.support.errors import LeeboardError

Outcome = Literal["fired", "idle", "refused", "crashed"]
# The findings that show only when a pass is run again.
REPEAT_RULES = frozenset({"not-deterministic", "not-idempotent"})

# CPU seconds for one call on a small model, and for one by a pass that is known to hang.
_LIMIT, _SHORT_LIMIT = 0.7, 0.15
_CRASH_FIX = "handle this graph, leave it alone, or refuse it: raise ValueError and say why"
# Work is counted from what is done, never timed. A unit is about what an average graph takes.
_RUN_WORK, _CALL_WORK, _LINE_WORK, _HANG_WORK = 0.3, 0.07, 1 / 2500, 25.0
_CHECK_WORK, _NODE_WORK, _ELEMENT_WORK = 0.5, 0.15, 1 / 30_000


@dataclass(frozen=True)
class Verdict:
    """What a pass did to one model. A hang counts as a crash; `reason` is what a refusal said.

    `arcs` are the branches of its own code that it took, and `work` what the judging cost.
    `refusal` is the finding that a refusal would be, were it not excused.
    """

    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    after: FrozenModel | None = None
    reason: str | None = None
    arcs: frozenset[Arc] = frozenset()
    work: float = _HANG_WORK
    refusal: Finding | None = None


class Judge:
    """The judge of one pass: anything that `as_pass` takes, or the text that names a pass.

    `idempotent` overrides the pass's own claim, which is its attribute of that name. A `strict`
    judge knows no excuse. The branches in `files` are traced, beside those of the pass itself.
    """

    def __init__(
        self,
        target: object,
        allow: Iterable[str] | str = (),
        idempotent: bool | None = None,
        *,
        strict: bool = False,
        files: Collection[Path] = (),
    ) -> None:
        self.subject = parse_pass(target) if isinstance(target, str) else as_pass(target)
        self.contract = self.subject.contract | Contract.of(allow)
        claim = getattr(target_of(self.subject), "idempotent", False) is True
        self.idempotent = claim if idempotent is None else idempotent
        self.hints = read_hints(self.subject)
        self.excuses = Excuses(self.subject, strict=strict)
        self.lines = lines_of(_definitions(self.subject))
        package = self.excuses.package if self.excuses.is_flow else None
        self._tracer = LineTracer({*files, *(file for file, _ in self.lines)}, package)
        self._checker = Checker(self.contract, self.excuses)
        self._slowest = self._work = 0.0
        self._has_hung = False

    def judge(
        self,
        model: object,
        *,
        repeat: bool = True,
        execute: bool = True,
        check: bool = True,
        quick: bool = False,
        prove: bool = True,
    ) -> Verdict:
        """What the pass does to a model. With `repeat`, it runs again, to test determinism.

        Without `check`, its result is not looked at; a `quick` check runs fewer samples.
        """
        before, self._work = freeze(model), 0.0
        run = self._run(before)
        arcs = frozenset(self._tracer.arcs)
        if run.error is not None:
            verdict = self._raised(before, run.error)
        elif run.after is None or not self._has_fired(before, run, arcs):
            verdict = Verdict("idle", after=before)
        elif check:
            verdict = self._returned(before, run, repeat, execute, quick, prove)
        else:
            verdict = Verdict("fired", after=run.after)
        named = [replace(each, pass_name=self.subject.name) for each in verdict.findings]
        findings = self._with_inherited(named, before, run)
        return replace(verdict, findings=findings, arcs=arcs, work=self._work)

    def locate(self, finding: Finding, before: FrozenModel, after: FrozenModel | None) -> Finding:
        """The finding with the line and the innermost transformation that caused it."""
        if self.excuses.is_flow and not as_pass_finding(finding).is_inherited:
            run = self._run(before) if finding.rule != "never-settles" else Attempt()
            inquiry = Inquiry(self._checker, before, run.calls)
            if call := inquiry.maker_of(finding, lambda each: each.transformation is not None):
                effects = (*finding.effects, f"{self.subject.name} runs {name_of(call)}")
                finding = replace(finding, pass_name=name_of(call), effects=effects)
        if after is None or not isinstance(self.subject, ForeignPass):
            return finding
        return with_sources(repeatably()(self.subject.transform), before, after, [finding])[0]

    def in_worker(self, pool: Pool, cpu_seconds: float, judge: Callable[[], Verdict]) -> Verdict:
        """The verdict of `judge` from a process of its own, which the pass may hang or end."""

        def judged(watch: Watch) -> Verdict:
            watch.allow(cpu_seconds)
            return judge()

        if isinstance(found := pool.call(judged), Death):
            return Verdict("crashed", (death_finding(found, self.subject.name),))
        return found

    def _run(self, model: FrozenModel) -> Attempt:
        limit = self._time_for(model)
        run = run_pass(self.subject, model, limit, self._tracer)
        # A machine can stall once, as when its memory is paged in. A real hang repeats.
        if isinstance(run.error, OverdueError) and not self._has_hung:
            run = run_pass(self.subject, model, limit, self._tracer)
        if isinstance(run.error, OverdueError):
            # How far it got depends on the machine.
            self._has_hung, self._tracer.arcs = True, set()
            self._work += _HANG_WORK
            return Attempt(error=run.error)
        self._work += _RUN_WORK + _CALL_WORK * run.call_count + _LINE_WORK * self._tracer.steps
        self._slowest = max(0.9 * self._slowest, run.seconds)
        return run

    def _time_for(self, model: FrozenModel) -> float:
        extra = size_allowance(model)
        # Once the pass is known to hang, waiting long for each hang would take minutes.
        if self._has_hung and extra < _LIMIT:
            return max(4 * self._slowest, _SHORT_LIMIT) if self._slowest else _LIMIT + extra
        # A first call may have caches to fill.
        return max(10 * self._slowest, _LIMIT + extra) * (3 if self._slowest else 8)

    def _has_fired(self, before: FrozenModel, run: Attempt, arcs: frozenset[Arc]) -> bool:
        """Whether the pass changed the graph itself, or has no line but to run others that did."""
        assert run.after is not None
        if not run.has_edited:
            has_delegated = any(call.transformation is not None for call in run.calls)
            if not has_delegated or not self.lines <= {(file, line) for file, _, line in arcs}:
                return False
        try:
            return fingerprint(run.after) != fingerprint(before)
        except LeeboardError:
            return True

    def _raised(self, before: FrozenModel, error: BaseException) -> Verdict:
        home = home_module(self.subject)
        finding = error_finding(error, self.subject.name, home, fix=_CRASH_FIX)
        if self.excuses.is_refusal(error):
            is_assertion = type(error) in (AssertionError, Exception)
            refusal = finding if is_assertion else replace(finding, severity="warning")
            return Verdict("refused", reason=error_text(error), refusal=refusal)
        if finding.rule == "pass-crashed" and self.excuses.trips_on_custom_op(error, before):
            finding = excused(finding, frozenset({"custom-ops"}))
        return Verdict("crashed", (finding,))

    def _returned(
        self,
        before: FrozenModel,
        run: Attempt,
        repeat: bool,
        execute: bool,
        quick: bool,
        prove: bool,
    ) -> Verdict:
        assert run.applied and run.after
        try:
            # Running costs most, and tells nothing new of a graph that was only renamed.
            execute = execute and not _is_renamed(before, run.after)
            findings = self._checker.findings(
                run.applied, before, run.after, execute=execute, quick=quick, prove=prove
            )
        except LeeboardError as error:
            cause = "returned a model that cannot be read"
            message = f"{self.subject.name} {cause}: {error.cause}"
            return Verdict("crashed", (crashed(message, cause),))
        self._work += _work_of_checking(before)
        if repeat and not at_least(findings, "error"):
            findings += self._repeated(before, run.after)
        return Verdict("fired", tuple(findings), run.after)

    def _with_inherited(
        self, findings: list[Finding], before: FrozenModel, run: Attempt
    ) -> tuple[Finding, ...]:
        """The findings, with those that another package's transformation made charged to it."""
        inquiry, charged = Inquiry(self._checker, before, run.calls), []
        for finding in findings:
            call = finding.severity != "note" and inquiry.maker_of(
                finding, lambda each: each.package != self.excuses.package
            )
            if call:
                excuse = "inherited-rewrite" if call.rewrites else "inherited-upkeep"
                finding = self.excuses.inherited(finding, name_of(call), excuse)
            charged.append(finding)
        self._work += inquiry.runs * _CHECK_WORK
        return tuple(charged)

    def _repeated(self, before: FrozenModel, after: FrozenModel) -> list[Finding]:
        name, mark = self.subject.name, fingerprint(after)
        again = self._run(before).after
        if again is None or fingerprint(again) != mark:
            shapes = [each and fingerprint(each, names=False) for each in (again, after)]
            severity: Severity = "warning" if shapes[0] == shapes[1] else "error"
            what = "names" if severity == "warning" else "results"
            message = f"two runs of {name} on the same graph gave different {what}"
            fix = "take names and orders from the graph, and keep no state between calls"
            return [NotDeterministic.finding(message, severity=severity, fix=fix)]
        if not self.idempotent:
            return []
        second = self._run(after)
        if second.after is not None and fingerprint(second.after) == mark:
            return []
        did = "changed it again" if second.after else f"raised {type(second.error).__name__}"
        message = f"{name} claims to be idempotent, but a second run on its own result {did}"
        fix = "repeat the rewrite until nothing matches, or do not claim `idempotent`"
        return [NotIdempotent.finding(message, fix=fix)]


def _definitions(subject: AnyPass) -> list[object]:
    """Those of the pass, and of the functions that another library keeps for it."""
    target, *parts = parts_of(subject)
    functions = [getattr(each, "__func__", each) for each in parts]
    return [
        each for part in (target, *filter(isfunction, functions)) for each in own_definitions(part)
    ]


def _is_renamed(before: FrozenModel, after: FrozenModel) -> bool:
    ops = [[node.op_type for node in each.graph.nodes] for each in (before, after)]
    return ops[0] == ops[1] and fingerprint(before, names=False) == fingerprint(after, names=False)


def _work_of_checking(model: FrozenModel) -> float:
    elements = sum(found.size or 0 for found in model.graph.declared.values())
    return _CHECK_WORK + _NODE_WORK * len(model.graph.nodes) + _ELEMENT_WORK * elements
