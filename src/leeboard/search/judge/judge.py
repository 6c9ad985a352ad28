"""Judging what one pass does to one model, by every property."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Literal

import onnx

from leeboard.diagnostics.codes.passes import (
    NeverSettles,
    NotDeterministic,
    NotIdempotent,
    PassCrashed,
    UnreportedChange,
)
from leeboard.diagnostics.finding import Finding, Severity, at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.graph.samples import Feed
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.inputs import NoInputsError, generate_feeds
from leeboard.isolation.blame import with_sources
from leeboard.isolation.watchdog import OverdueError
from leeboard.passes.base import NeverSettlesError
from leeboard.passes.foreign import ForeignPass, as_pass
from leeboard.passes.lookup import parse_pass
from leeboard.search.judge.code import home_module, target_of
from leeboard.search.judge.doubtful_matches import may_be_mismatched, without_blame
from leeboard.search.judge.failures import is_refusal, source_of
from leeboard.search.judge.running import Run, quietly, run_pass, without_cleanup, wrapped
from leeboard.support.errors import LeeboardError

Outcome = Literal["fired", "idle", "refused", "crashed"]
# The findings that show only when a pass is run again.
REPEAT_RULES = frozenset({"not-deterministic", "not-idempotent"})

# CPU seconds for one call: a base, and more for each node and each million constant elements.
_LIMIT, _LIMIT_A_NODE, _LIMIT_A_MILLION = 0.7, 0.002, 30.0
_SHORT_LIMIT = 0.15
_SAMPLES = 5
_NOT_THE_PASS = "qonnx's ModelWrapper does this, around the pass and not in it"


@dataclass(frozen=True)
class Verdict:
    """A pass that does not end counts as crashed. `reason` is what a refusal said."""

    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    after: FrozenModel | None = None
    reason: str | None = None


class Judge:
    """`target` is anything that `as_pass` takes, or the text that names a pass.

    `idempotent` overrides the pass's own claim, which is its attribute of that name.
    """

    def __init__(
        self, target: object, allow: Iterable[str] | str = (), idempotent: bool | None = None
    ) -> None:
        self.subject = parse_pass(target) if isinstance(target, str) else as_pass(target)
        self.contract = self.subject.contract | Contract.of(allow)
        claim = getattr(target_of(self.subject), "idempotent", False) is True
        self.idempotent = claim if idempotent is None else idempotent
        self.is_foreign = isinstance(self.subject, ForeignPass)
        self.uses_wrapper = getattr(self.subject, "form", "") == "wrapper"
        # qonnx answers for its own ModelWrapper; the authors of other passes do not.
        self.is_guest = self.uses_wrapper and not home_module(self.subject).startswith("qonnx.")
        self._slowest = 0.0
        self._has_hung = False

    def judge(self, model: object, *, repeat: bool = True, execute: bool = True) -> Verdict:
        """With `repeat`, the pass runs again, for determinism and idempotence."""
        before = freeze(model)
        run = self._run(before)
        if run.after is None:
            verdict = self._failed(run)
        else:
            verdict = self._returned(before, run, repeat, execute)
        if self.is_guest and at_least(verdict.findings, "warning"):
            verdict = replace(verdict, findings=self._own_share(before, verdict, execute))
        named = tuple(replace(each, pass_name=self.subject.name) for each in verdict.findings)
        return replace(verdict, findings=named)

    def locate(self, finding: Finding, before: FrozenModel, after: FrozenModel | None) -> Finding:
        """The finding with the line that caused it, from a traced replay of a foreign pass."""
        subject = self.subject
        if after is None or not isinstance(subject, ForeignPass):
            return finding

        def replay(model: onnx.ModelProto) -> onnx.ModelProto:
            with quietly():
                return subject.transform(model)

        return with_sources(replay, before, after, [finding])[0]

    def _run(self, model: FrozenModel) -> Run:
        limit = self._time_for(model)
        run = run_pass(self.subject, model, limit)
        # A machine can stall once, as when its memory is paged in. A real hang repeats.
        if isinstance(run.error, OverdueError) and not self._has_hung:
            run = run_pass(self.subject, model, limit)
        self._has_hung |= isinstance(run.error, OverdueError)
        self._slowest = max(0.9 * self._slowest, run.seconds)
        return run

    def _time_for(self, model: FrozenModel) -> float:
        elements = sum(constant.size for _, constant in model.graph.initializers)
        extra = _LIMIT_A_NODE * len(model.graph.nodes) ** 2 + _LIMIT_A_MILLION * elements / 1e6
        # Once the pass is known to hang, waiting long for each hang would use up the budget.
        if self._has_hung and extra < _LIMIT:
            return max(4 * self._slowest, _SHORT_LIMIT) if self._slowest else _LIMIT + extra
        # A first call may have caches to fill.
        return max(10 * self._slowest, _LIMIT + extra) * (3 if self._slowest else 8)

    def _failed(self, run: Run) -> Verdict:
        error, name = run.error, self.subject.name
        assert error is not None
        source = source_of(error, self.subject)
        said = error.cause if isinstance(error, LeeboardError) else " ".join(str(error).split())
        if isinstance(error, OverdueError | NeverSettlesError):
            message = f"{name} never settles: {said or 'one call of it does not return'}"
            return Verdict("crashed", (NeverSettles.finding(message, source=source),))
        if is_refusal(error, self.subject):
            return Verdict("refused", reason=f"{type(error).__name__}: {said[:200]}")
        finding = PassCrashed.finding(
            f"{name} raised {type(error).__name__}: {said[:300]}",
            source=source,
            fix="handle this graph, leave it alone, or refuse it: raise ValueError and say why",
        )
        return Verdict("crashed", (finding,))

    def _returned(self, before: FrozenModel, run: Run, repeat: bool, execute: bool) -> Verdict:
        assert run.after is not None
        try:
            if fingerprint(run.after) == fingerprint(before):
                return Verdict("idle", after=run.after)
            fired = not self.uses_wrapper or self._did_more_than_wrap(before, run.after)
            findings = self._compare(before, run.after, run.provenance, execute and fired)
        except LeeboardError as error:
            message = f"{self.subject.name} returned a model that cannot be read: {error.cause}"
            return Verdict("crashed", (PassCrashed.finding(message),))
        if run.edits == 0:
            message = f"{self.subject.name} changed the graph without going through its rewriter"
            findings.append(UnreportedChange.finding(message))
        if fired and repeat and not at_least(findings, "error"):
            findings += self._repeated(before, run.after)
        return Verdict("fired" if fired else "idle", tuple(findings), run.after)

    def _compare(
        self, before: FrozenModel, after: FrozenModel, provenance: Provenance | None, execute: bool
    ) -> list[Finding]:
        old, new = Snapshot(before), Snapshot(after)
        check = partial(compare, old, new, self.contract, provenance=provenance)
        found = check()
        # Running costs most, and tells nothing new of a broken graph, or of one only renamed.
        is_renamed = fingerprint(before, names=False) == fingerprint(after, names=False)
        if execute and not is_renamed and not at_least(found, "error"):
            found = check(execute=True, feeds=_few_feeds(old, new, self.contract))
        if self.is_foreign:
            found = [without_blame(each, before.graph, after.graph) for each in found]
        if provenance is None and may_be_mismatched(found, before.graph, after.graph):
            kept = before.graph.defined & after.graph.defined
            by_name = self._compare(before, after, Provenance({n: n for n in kept}), execute)
            found = found if at_least(by_name, "warning") else by_name
        lines = provenance.sources if provenance else {}
        return [
            replace(f, source=f.source or lines.get(f.tensor or "") or lines.get(f.node or ""))
            for f in found
        ]

    def _did_more_than_wrap(self, before: FrozenModel, after: FrozenModel) -> bool:
        """`ModelWrapper` edits a model by itself, and that is not the pass firing."""
        if _results(before) != _results(after):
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
        """Findings that are gone without `ModelWrapper`'s own edits become notes."""
        plain = wrapped(before)
        with without_cleanup():
            bare = self._run(before).after
        if plain is None or bare is None:
            return verdict.findings
        # A transformation may count on the clean-up to sort its nodes.
        own = at_least(self._compare(plain, _sorted(bare), None, execute), "warning")
        rules = {finding.rule for finding in own} | REPEAT_RULES
        kept = [finding for finding in verdict.findings if finding.rule in rules]
        if own or kept:
            return tuple(kept or own)
        return tuple(replace(f, severity="note", why=_NOT_THE_PASS) for f in verdict.findings)


def _sorted(model: FrozenModel) -> FrozenModel:
    """With each node after those that it reads; a graph with a cycle is left as it is."""
    nodes = model.graph.nodes
    places = {name: place for place, node in enumerate(nodes) for name in node.outputs}
    needs = {
        n: [places[name] for name in node.reads if name in places] for n, node in enumerate(nodes)
    }
    try:
        ordered = tuple(nodes[place] for place in TopologicalSorter(needs).static_order())
    except CycleError:
        return model
    return replace(model, graph=replace(model.graph, nodes=ordered))


def _results(model: FrozenModel) -> set[object]:
    return {(node.op_type, node.name, node.outputs) for node in model.graph.nodes}


def _few_feeds(before: Snapshot, after: Snapshot, contract: Contract) -> list[Feed] | None:
    """More graphs find more than more samples of one do. None leaves the choice to the checker."""
    kept = dict(after.graph.fed_inputs)
    twins = [(after, name, name) for name, _ in before.graph.fed_inputs if name in kept]
    try:
        return list(islice(generate_feeds(before, twins, contract.allows("precision")), _SAMPLES))
    except NoInputsError:
        return None
