"""The one check that the build, the hooks, the property tests and the lint all call."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import SEVERITIES, Finding, at_least
from leeboard.graph.samples import Feed
from leeboard.invariants.analyses.edits import has_edited_constant
from leeboard.invariants.causes import fold_effects
from leeboard.invariants.change import Change
from leeboard.invariants.contract import Contract
from leeboard.invariants.matching.novelty import new_flaws
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.proof import Proof, proof_of
from leeboard.invariants.rule import Rule, all_rules
from leeboard.invariants.snapshot import Snapshot, without_collections
from leeboard.invariants.values.outcome import Outcome
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError


def inspect(
    snapshot: Snapshot, *, execute: bool = False, feeds: Sequence[Feed] | None = None
) -> list[Finding]:
    """The flaws of one graph. With `execute`, it is run on `feeds`, or on generated inputs."""
    findings = list(snapshot.memo(static_flaws))
    if execute:
        from leeboard.invariants.values.trial import try_graph

        findings += _judged(partial(try_graph, snapshot, feeds))
    return fold_effects(findings, snapshot, all_rules())


def compare(
    before: Snapshot,
    after: Snapshot,
    contract: Contract,
    *,
    provenance: Provenance | None = None,
    execute: bool = False,
    feeds: Sequence[Feed] | None = None,
    prove: bool | None = None,
) -> list[Finding]:
    """What changed outside the contract, and the flaws that are new, most severe first.

    Unless `prove` says, the prover is called if a layer's constant was edited, and no error found.
    """
    old = before.memo(static_flaws)
    rules = all_rules()
    flawed = frozenset(flaw.tensor for flaw in old if flaw.severity != "note")
    change = Change(before, after, contract, provenance, feeds, flawed)
    flaws = new_flaws(change, old, after.memo(static_flaws))
    findings = [rules[flaw.rule].retell(flaw, change) for flaw in flaws]
    findings += _changes(change)
    if execute:
        from leeboard.invariants.values.trial import try_change

        findings += _judged(partial(try_change, change))
    findings = fold_effects(findings, after, rules)
    if prove or (prove is None and _needs_proof(change, findings)):
        findings += _unproved(proof_of(change), change, bool(prove))
        findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    return [_with_old_name(finding, change) for finding in findings]


def _needs_proof(change: Change, findings: Sequence[Finding]) -> bool:
    is_sound = not at_least(findings, "error")
    return change.contract.keeps_function and is_sound and has_edited_constant(change)


def _unproved(proof: Proof, change: Change, asked: bool) -> list[Finding]:
    if proof.finding:
        return [proof.finding]
    if proof.verdict == "proved" or change.contract.allows("values"):
        return []
    what = "the graphs are" if asked else "a constant has changed, and the graphs are"
    return [NotChecked.finding(f"{what} not proved equal: {proof.reason}", node=proof.node)]


@without_collections()
def static_flaws(snapshot: Snapshot) -> list[Finding]:
    """Every flaw that shows without running the graph, effects not yet folded."""
    rules = _rules_with("flaws", "scope_flaws")
    return [flaw for rule in rules for flaw in _apply(rule, partial(rule.flaws, snapshot))]


def _judged(trial: Callable[[], Outcome]) -> list[Finding]:
    with np.errstate(all="ignore"):
        outcome = trial()
    return [finding for rule in all_rules().values() for finding in rule.ran(outcome)]


@without_collections()
def _changes(change: Change) -> list[Finding]:
    rules = _rules_with("changes")
    return [found for rule in rules for found in _apply(rule, partial(rule.changes, change))]


@cache
def _rules_with(*methods: str) -> list[Rule]:
    return [
        rule for rule in all_rules().values() if not vars(type(rule)).keys().isdisjoint(methods)
    ]


def _apply(rule: Rule, search: Callable[[], Iterable[Finding]]) -> list[Finding]:
    found: dict[Finding, None] = {}
    try:
        for finding in search():
            found[finding] = None
    except (InvalidNodeError, UnsupportedOpError) as error:
        message = f"{rule.name} was not checked in full: {error.cause}"
        found[NotChecked.finding(message, node=error.node.label)] = None
    return list(found)


def _with_old_name(finding: Finding, change: Change) -> Finding:
    if finding.was or finding.tensor is None:
        return finding
    was = change.matching.was.get(finding.tensor)
    return finding if was in (None, finding.tensor) else replace(finding, was=was)
