"""The one check that the build, the hooks, the property tests and the lint all call."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from leeboard.graph.samples import Feed
from leeboard.invariants.causes import fold_effects
from leeboard.invariants.change import Change
from leeboard.invariants.contract import Contract
from leeboard.invariants.finding import Finding
from leeboard.invariants.novelty import new_flaws
from leeboard.invariants.provenance import Provenance
from leeboard.invariants.rule import Rule, all_rules
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.outcome import Outcome
from leeboard.invariants.values.trial import try_change, try_graph
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError


@contextmanager
def without_collections() -> Iterator[None]:
    """The checks make many small records that all stay alive, so collecting only scans them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def inspect(
    snapshot: Snapshot, *, execute: bool = False, feeds: Sequence[Feed] | None = None
) -> list[Finding]:
    """The flaws of one graph. With `execute`, it is run on `feeds`, or on generated inputs."""
    findings = list(snapshot.memo(static_flaws))
    if execute:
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
) -> list[Finding]:
    """What changed outside the contract, and the flaws that are new, gravest first."""
    rules = all_rules()
    old = before.memo(static_flaws)
    flawed = frozenset(flaw.tensor for flaw in old if flaw.severity != "note")
    change = Change(before, after, contract, provenance, feeds, flawed)
    flaws = new_flaws(change, old, after.memo(static_flaws))
    findings = [rules[flaw.rule].retell(flaw, change) for flaw in flaws]
    findings += _changes(change, [rule for rule in rules.values() if execute or not rule.executes])
    if execute:
        findings += _judged(partial(try_change, change))
    return [_with_old_name(finding, change) for finding in fold_effects(findings, after, rules)]


@without_collections()
def static_flaws(snapshot: Snapshot) -> list[Finding]:
    """Every flaw that shows without running the graph, effects not yet folded."""
    rules = [rule for rule in all_rules().values() if not rule.executes]
    return [flaw for rule in rules for flaw in _apply(rule, partial(rule.flaws, snapshot))]


def _judged(trial: Callable[[], Outcome]) -> list[Finding]:
    with np.errstate(all="ignore"):
        outcome = trial()
    return [finding for rule in all_rules().values() for finding in rule.ran(outcome)]


@without_collections()
def _changes(change: Change, rules: Iterable[Rule]) -> list[Finding]:
    return [found for rule in rules for found in _apply(rule, partial(rule.changes, change))]


def _apply(rule: Rule, search: Callable[[], Iterable[Finding]]) -> list[Finding]:
    found: dict[Finding, None] = {}
    try:
        for finding in search():
            found[finding] = None
    except (InvalidNodeError, UnsupportedOpError) as error:
        message = f"{rule.name} was not checked in full: {error.cause}"
        found[Finding("not-checked", "note", message, node=error.node.label)] = None
    return list(found)


def _with_old_name(finding: Finding, change: Change) -> Finding:
    if finding.was or finding.tensor is None:
        return finding
    was = change.matching.was.get(finding.tensor)
    return finding if was in (None, finding.tensor) else replace(finding, was=was)
