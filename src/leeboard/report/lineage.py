"""Following each tensor from one graph to the next, and judging what changed on the way."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import get_args

from leeboard.diagnostics.code import all_codes
from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.graph.partitions import subgraph
from leeboard.graph.traversal import upstream
from leeboard.graph.views import origins
from leeboard.invariants.contract import Contract
from leeboard.invariants.matching import match_scopes
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.report.graphs import view_graph
from leeboard.report.records import Change, Facet, GraphView, TensorView

_PORTS = ("input", "output")


class Lineage:
    """The graphs of a timeline, with tensors linked across them. It keeps only the last model."""

    def __init__(self) -> None:
        self.graphs: list[GraphView] = []
        self.scope: Scope | None = None
        self._tracks = count()

    def add(self, scope: Scope, contract: Contract, findings: Sequence[Finding]) -> None:
        graph = view_graph(scope)
        olds = self.graphs[-1].tensors if self.graphs else ()
        places = {tensor.name: place for place, tensor in enumerate(olds)}
        was, continued = _ancestry(self.scope, scope, contract) if self.scope else ({}, set())
        judge = _Judge(scope, contract, at_least(findings, "warning"))
        tensors = []
        for new in graph.tensors:
            place = places.get(was.get(new.name, ""))
            old = None if place is None else olds[place]
            track = old.track if old and new.name in continued else next(self._tracks)
            changes = tuple(judge.changes(old, new)) if old else ()
            tensors.append(replace(new, track=track, was=place, changes=changes))
        self.graphs.append(GraphView(graph.nodes, tuple(tensors)))
        self.scope = scope


def _ancestry(
    before: Scope, after: Scope, contract: Contract
) -> tuple[Mapping[str, str], set[str]]:
    """Each tensor's old name, and those that carry on its row.

    A FIFO makes two tensors of one: the row stays with the layer that computes it.
    """
    before = _cut_to(before, after.graph)
    matched = match_scopes(before, after, outputs_may_move=contract.allows("interface")).was
    was = {**_by_origin(before, after), **matched}

    def claim(name: str) -> tuple[bool, bool, bool]:
        new, old = after.graph.producers.get(name), before.graph.producers.get(was[name])
        return kind(new) == kind(old), not has(new, Trait.COPIES), name == was[name]

    return was, set({was[name]: name for name in sorted(was, key=claim)}.values())


def _cut_to(before: Scope, after: FrozenGraph) -> Scope:
    """The part between the later graph's ports, if those were inner tensors, as at partitioning."""
    graph = before.graph
    inputs, outputs = ([name for name, _ in ports] for ports in (after.fed_inputs, after.outputs))
    ports = {name for name, _ in (*graph.fed_inputs, *graph.outputs)}
    if {*inputs, *outputs} <= ports or not {*inputs, *outputs} <= graph.defined:
        return before
    inside = set(upstream(graph, outputs, stops=inputs))
    nodes = [node for node in before.nodes if inside.intersection(node.outputs)]
    part = subgraph(graph, nodes, inputs, outputs)
    return Snapshot(FrozenModel(part, before.opsets)).main


def _by_origin(before: Scope, after: Scope) -> dict[str, str]:
    """Old names by origin, for streamlining and lowering, which leave no structure to match."""
    olds = {origin.tensor: name for name, origin in origins(before.graph).items()}
    return {name: olds.get(o.tensor, o.tensor) for name, o in origins(after.graph).items()}


class _Judge:
    """Says of each change to a tensor whether it is declared, and which finding is about it."""

    def __init__(self, scope: Scope, contract: Contract, findings: Sequence[Finding]) -> None:
        self._producers = scope.graph.producers
        self._contract = contract
        # One finding stands for all that follows from it, and names the rest in its effects.
        self._about: dict[str | None, list[Finding]] = {}
        for finding in findings:
            for name in {finding.tensor, *re.findall(r"[^\s,]+", " ".join(finding.effects))}:
                self._about.setdefault(name, []).append(finding)
        self._objected = {(finding.before, finding.after): finding for finding in findings}

    def changes(self, old: TensorView, new: TensorView) -> Iterator[Change]:
        for facet in get_args(Facet):
            before, after = getattr(old, facet), getattr(new, facet)
            # The name of an inner tensor is no part of any contract.
            if before == after or (facet == "name" and not old.role == new.role in _PORTS):
                continue
            word = _word(facet, old, new)
            allowed = self._contract.allows(word)
            findings = list(self._findings(facet, new, lost=not after and not allowed))
            if not allowed and (before, after) in self._objected:
                findings.append(self._objected[before, after])
            if findings:
                yield Change(
                    facet, before, after, "error" if at_least(findings, "error") else "warning"
                )
            elif allowed:
                yield Change(facet, before, after, "declared", word)
            else:
                yield Change(facet, before, after, "benign")

    def _findings(self, facet: Facet, tensor: TensorView, lost: bool) -> Iterator[Finding]:
        facets = {facet, "annotations"} if lost else {facet}
        rules = {name for name, code in all_codes().items() if facets & set(code.facets)}
        producer = self._producers.get(tensor.name)
        for name in (tensor.name, producer.label) if producer else (tensor.name,):
            yield from (f for f in self._about.get(name, ()) if f.rule in rules)


def _word(facet: Facet, old: TensorView, new: TensorView) -> str:
    """The contract word that would declare this change; empty if there is none."""
    if facet in ("dtype", "shape") and old.role == new.role in _PORTS:
        return "interface"
    if facet == "dtype":
        return "precision" if is_float(old.dtype) and is_float(new.dtype) else ""
    if facet == "shape":
        dims = [sorted(re.findall(r"\w+", tensor.shape)) for tensor in (old, new)]
        return "layouts" if dims[0] == dims[1] else ""
    return {"datatype": "datatypes", "layout": "layouts", "name": "io-names"}[facet]
