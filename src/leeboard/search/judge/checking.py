"""Checking what a pass made of a graph, so that no fault hides another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.graph.samples import Feed
from leeboard.invariants.change import Change
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import inspect
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.proof import proof_of
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.inputs import NoInputsError, generate_feeds
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.passes.applying import Applied
from leeboard.search.judge.excuses import Excuses

# Of the checker's first samples, those with the widest values and those on the graph's boundaries
# come first. They are all that a quick check runs.
_SAMPLES, _QUICK_SAMPLES = (4, 1, 0, 2, 3), 2
# These are about names and annotations. They cannot cause other values, though the checker lists
# those beneath them.
_OF_LABELS = frozenset({"annotation-unsound", "duplicate-node-name", "unknown-datatype"})


@dataclass(frozen=True)
class Checker:
    contract: Contract
    excuses: Excuses

    def findings(
        self,
        applied: Applied,
        before: FrozenModel,
        after: FrozenModel,
        *,
        execute: bool,
        quick: bool = False,
        prove: bool = False,
    ) -> list[Finding]:
        """With `prove`, the prover looks for what the samples missed in a quantised graph."""
        old, new = Snapshot(before), Snapshot(after)
        feeds = _few_feeds(old, new, self.contract) if execute else None
        feeds = feeds and feeds[: _QUICK_SAMPLES if quick else None]
        options = {"execute": execute, "feeds": feeds, "prove": None if prove else False}
        with np.errstate(all="ignore"):
            found = applied.findings(old, new, self.contract, **options)
        errors = {each.rule for each in at_least(found, "error")}
        if execute and errors and errors <= _OF_LABELS and any(each.effects for each in found):
            bare = Snapshot(_unlabelled(after))
            more = applied.findings(old, bare, self.contract, **options)
            found = [each for each in more if each.rule == "value-change"] + found
        if execute and prove and not errors and _can_be_proved(old, self.contract):
            proof = proof_of(Change(old, new, self.contract, applied.provenance))
            found += [proof.finding] if proof.finding and proof.inputs else []
        found = [self.excuses.softened(each, old.graph, new.graph) for each in found]
        if applied.provenance or not _may_be_mismatched(found, old.graph, new.graph):
            return found
        names = Provenance({name: name for name in old.graph.defined & new.graph.defined})
        named = replace(applied, provenance=names)
        by_name = self.findings(named, before, after, execute=execute, quick=quick, prove=prove)
        return found if at_least(by_name, "warning") else by_name


def flaws_of(model: FrozenModel, *, execute: bool) -> set[str]:
    """The rules of a graph's own errors. With `execute`, it is run on one sample too."""
    snapshot = Snapshot(model)
    try:
        feeds = list(islice(generate_feeds(snapshot), 1)) if execute else None
    except NoInputsError:
        feeds = None
    found = inspect(snapshot, execute=bool(feeds), feeds=feeds)
    return {flaw.rule for flaw in at_least(found, "error")}


def _can_be_proved(snapshot: Snapshot, contract: Contract) -> bool:
    """Only a quantiser hides a difference from samples."""
    nodes = snapshot.graph.nodes
    return contract.keeps_function and any(has(node, Trait.QUANTISER) for node in nodes)


def _unlabelled(model: FrozenModel) -> FrozenModel:
    graph = model.graph
    nodes = tuple(node._replace(name="") for node in graph.nodes)
    kept = {
        name: graph.annotations[name] for name, _ in graph.fed_inputs if name in graph.annotations
    }
    return replace(model, graph=replace(graph, nodes=nodes, annotations=kept))


def _may_be_mismatched(
    findings: Sequence[Finding], before: FrozenGraph, after: FrozenGraph
) -> bool:
    """Whether each fault rests on matching a tensor with another, though its node is there.

    Structure can mislead: after `x * 1` has become a copy, or where two branches look alike.
    """

    def has_stayed(name: str) -> bool:
        old, new = before.producers.get(name), after.producers.get(name)
        return old is not None and new is not None and old.name == new.name

    faults = at_least(findings, "warning")
    return bool(faults) and all(
        f.was and f.tensor != f.was and has_stayed(f.tensor or "") for f in faults
    )


def _few_feeds(before: Snapshot, after: Snapshot, contract: Contract) -> list[Feed] | None:
    """A few samples, as time is better spent on more graphs. None leaves it to the checker."""
    if contract.allows("quantisation"):
        return None
    kept = dict(after.graph.fed_inputs)
    twins = [(after, name, name) for name, _ in before.graph.fed_inputs if name in kept]
    try:
        feeds = generate_feeds(before, twins, contract.allows("precision"))
        first = list(islice(feeds, len(_SAMPLES)))
    except NoInputsError:
        return None
    return [first[place] for place in _SAMPLES if place < len(first)]
