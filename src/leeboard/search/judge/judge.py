"""Judging what one pass does to one model, by every property."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Literal

from leeboard.diagnostics.codes.passes import NotDeterministic, NotIdempotent
from leeboard.diagnostics.finding import Finding, Severity, at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.graph.samples import Feed
from leeboard.graph.traversal import sorted_nodes
from leeboard.invariants.contract import Contract
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.inputs import NoInputsError, generate_feeds
from leeboard.isolation.blame import with_sources
from leeboard.isolation.failures import crashed, death_finding, error_finding, error_text
from leeboard.isolation.time_limits import OverdueError, size_allowance
from leeboard.isolation.workers import Death, Pool, Watch
from leeboard.passes.applying import Applied
from leeboard.passes.foreign import ForeignPass, as_pass, home_module, target_of
from leeboard.passes.lookup import parse_pass
from leeboard.search.judge.excuses import EXCUSES, Excuses
from leeboard.search.judge.running import Attempt, repeatably, run_pass, without_cleanup, wrapped
from leeboard.search.steer.hints import read_hints
from leeboard.support.errors import LeeboardError

Outcome = Literal["fired", "idle", "refused", "crashed"]
# The findings that show only when a pass is run again.
REPEAT_RULES = frozenset({"not-deterministic", "not-idempotent"})

# CPU seconds for one call on a small model, and for one by a pass that is known to hang.
_LIMIT, _SHORT_LIMIT = 0.7, 0.15
_SAMPLES = 5
_CRASH_FIX = "handle this graph, leave it alone, or refuse it: raise ValueError and say why"


@dataclass(frozen=True)
class Verdict:
    """What a pass did to one model. A hang counts as a crash; `reason` is what a refusal said."""

    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    after: FrozenModel | None = None
    reason: str | None = None


class Judge:
    """The judge of one pass: anything that `as_pass` takes, or the text that names a pass.

    `idempotent` overrides the pass's own claim, which is its attribute of that name.
    """

    def __init__(
        self, target: object, allow: Iterable[str] | str = (), idempotent: bool | None = None
    ) -> None:
        self.subject = parse_pass(target) if isinstance(target, str) else as_pass(target)
        self.contract = self.subject.contract | Contract.of(allow)
        claim = getattr(target_of(self.subject), "idempotent", False) is True
        self.idempotent = claim if idempotent is None else idempotent
        self.hints = read_hints(self.subject)
        self.excuses = Excuses(self.subject, self.hints)
        self._slowest = 0.0
        self._has_hung = False

    def judge(self, model: object, *, repeat: bool = True, execute: bool = True) -> Verdict:
        """What the pass does to a model. With `repeat`, it runs again, to test determinism."""
        before = freeze(model)
        run = self._run(before)
        if run.error is None:
            verdict = self._returned(before, run, repeat, execute)
        elif self.excuses.is_refusal(run.error):
            return Verdict("refused", reason=error_text(run.error))
        else:
            name, home = self.subject.name, home_module(self.subject)
            verdict = Verdict("crashed", (error_finding(run.error, name, home, fix=_CRASH_FIX),))
        if "clean-up" in self.excuses.for_faults and at_least(verdict.findings, "warning"):
            verdict = replace(verdict, findings=self._own_share(before, verdict, execute))
        named = tuple(replace(each, pass_name=self.subject.name) for each in verdict.findings)
        return replace(verdict, findings=named)

    def locate(self, finding: Finding, before: FrozenModel, after: FrozenModel | None) -> Finding:
        """The finding with the line that caused it, from a traced replay of a foreign pass."""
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
        run = run_pass(self.subject, model, limit)
        # A machine can stall once, as when its memory is paged in. A real hang repeats.
        if isinstance(run.error, OverdueError) and not self._has_hung:
            run = run_pass(self.subject, model, limit)
        self._has_hung |= isinstance(run.error, OverdueError)
        self._slowest = max(0.9 * self._slowest, run.seconds)
        return run

    def _time_for(self, model: FrozenModel) -> float:
        extra = size_allowance(model)
        # Once the pass is known to hang, waiting long for each hang would use up the budget.
        if self._has_hung and extra < _LIMIT:
            return max(4 * self._slowest, _SHORT_LIMIT) if self._slowest else _LIMIT + extra
        # A first call may have caches to fill.
        return max(10 * self._slowest, _LIMIT + extra) * (3 if self._slowest else 8)

    def _returned(self, before: FrozenModel, run: Attempt, repeat: bool, execute: bool) -> Verdict:
        assert run.applied and run.after
        try:
            if fingerprint(run.after) == fingerprint(before):
                return Verdict("idle", after=run.after)
            fired = self._did_more_than_wrap(before, run.after)
            findings = self._compare(run.applied, before, run.after, execute and fired)
        except LeeboardError as error:
            cause = "returned a model that cannot be read"
            message = f"{self.subject.name} {cause}: {error.cause}"
            return Verdict("crashed", (crashed(message, cause),))
        if fired and repeat and not at_least(findings, "error"):
            findings += self._repeated(before, run.after)
        return Verdict("fired" if fired else "idle", tuple(findings), run.after)

    def _compare(
        self, applied: Applied, before: FrozenModel, after: FrozenModel, execute: bool
    ) -> list[Finding]:
        old, new = Snapshot(before), Snapshot(after)
        check = partial(applied.findings, old, new, self.contract)
        found = check()
        # Running costs most, and tells nothing new of a broken graph, or of one only renamed.
        is_renamed = fingerprint(before, names=False) == fingerprint(after, names=False)
        if execute and not is_renamed and not at_least(found, "error"):
            found = check(execute=True, feeds=_few_feeds(old, new, self.contract))
        found = [self.excuses.softened(each, old.graph, new.graph) for each in found]
        if applied.provenance or not self.excuses.may_be_mismatched(found, old.graph, new.graph):
            return found
        names = Provenance({name: name for name in old.graph.defined & new.graph.defined})
        by_name = self._compare(replace(applied, provenance=names), before, after, execute)
        return found if at_least(by_name, "warning") else by_name

    def _did_more_than_wrap(self, before: FrozenModel, after: FrozenModel) -> bool:
        """Whether the pass changed the graph, and not only the `ModelWrapper` around it."""
        if getattr(self.subject, "form", "") != "wrapper" or _results(before) != _results(after):
            return True
        plain, mark = wrapped(before), fingerprint(after)
        if plain is None or mark == fingerprint(plain):
            return plain is None
        cleaned = wrapped(before, cleaned=True)
        if cleaned is None or mark != fingerprint(cleaned):
            return True
        # The pass may do the same as the clean-up.
        with without_cleanup():
            bare = self._run(before).after
        return bare is not None and fingerprint(bare) != fingerprint(plain)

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

    def _own_share(
        self, before: FrozenModel, verdict: Verdict, execute: bool
    ) -> tuple[Finding, ...]:
        """The findings; as notes, if they are gone without `ModelWrapper`'s own edits."""
        plain = wrapped(before)
        with without_cleanup():
            applied, bare, *_ = self._run(before)
        if plain is None or applied is None or bare is None:
            return verdict.findings
        # A transformation may count on the clean-up to sort its nodes.
        bare = replace(bare, graph=replace(bare.graph, nodes=tuple(sorted_nodes(bare.graph))))
        own = at_least(self._compare(applied, plain, bare, execute), "warning")
        rules = {finding.rule for finding in own} | REPEAT_RULES
        kept = [finding for finding in verdict.findings if finding.rule in rules]
        if own or kept:
            return tuple(kept or own)
        why = EXCUSES["clean-up"].reason
        return tuple(replace(f, severity="note", why=why) for f in verdict.findings)


def _results(model: FrozenModel) -> set[object]:
    return {(node.op_type, node.name, node.outputs) for node in model.graph.nodes}


def _few_feeds(before: Snapshot, after: Snapshot, contract: Contract) -> list[Feed] | None:
    """A few samples, as time is better spent on more graphs. None leaves it to the checker."""
    if contract.allows("quantisation"):
        return None
    kept = dict(after.graph.fed_inputs)
    twins = [(after, name, name) for name, _ in before.graph.fed_inputs if name in kept]
    try:
        return list(islice(generate_feeds(before, twins, contract.allows("precision")), _SAMPLES))
    except NoInputsError:
        return None
