"""Matching by structure, in a fixed number of sweeps over the graph.

First come the tensors that both graphs compute in the same way from their inputs, then those that
reach the outputs in the same way. What lies between two edits is found from anchors: nodes with
constants that no other node has, and names, if the pass is seen to keep them.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from dataclasses import dataclass

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.matching.copies import copies, originals
from leeboard.invariants.matching.numbering import number_tensors, signature
from leeboard.invariants.matching.ports import Ports, pair_ports
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.scope import Scope
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait


@dataclass(frozen=True)
class Matching:
    """The tensors of two graphs, paired. `was` takes a name after the pass to the name before it.

    The tensors in `same` should hold the values that they held; the rest only stand in the same
    place, as when a scale has moved past them.
    """

    before: Scope
    after: Scope
    was: Mapping[str, str]
    same: Set[str]
    inputs: Ports
    outputs: Ports

    def inner(self) -> Iterator["Matching"]:
        """The matchings of the subgraphs and function bodies of matched nodes."""
        for node in self.after.nodes if self.after.children else ():
            if id(node) not in self.after.children or not node.outputs:
                continue
            old = self.before.graph.producers.get(self.was.get(node.outputs[0], ""))
            bodies = self.before.children.get(id(old), {})
            for key, body in self.after.children[id(node)].items():
                if key in bodies:
                    yield match_scopes(bodies[key], body, outer=self.was)


def match_scopes(
    before: Scope,
    after: Scope,
    provenance: Provenance | None = None,
    outer: Mapping[str, str] | None = None,
    outputs_may_move: bool = False,
) -> Matching:
    """By provenance where the pass gave it, and by structure otherwise."""
    if provenance is None:
        return _Aligner(before, after, outer or {}).align(outputs_may_move)
    matches = provenance.matches
    was: dict[str, str] = {}
    for old, new in matches.items():
        # Several tensors may have merged into one: it is the one of its name, or of its type.
        rival = was.get(new)
        if (
            rival is None
            or old == new
            or (rival != new and before.types.get(old) == after.types.get(new))
        ):
            was[new] = old
    themselves = {name: name for name, _ in (*after.graph.inputs, *after.graph.outputs)}
    inputs = pair_ports(before.graph.fed_inputs, after.graph.fed_inputs, matches, themselves)
    outputs = pair_ports(before.graph.outputs, after.graph.outputs, matches, themselves)
    return Matching(before, after, was, was.keys(), inputs, outputs)


class _Side:
    """One of the two graphs, numbered."""

    def __init__(self, scope: Scope, sources: Mapping[str, Hashable], table: dict[Hashable, int]):
        self.scope = scope
        self.producers = scope.graph.producers
        self.numbers = number_tensors(scope, sources, table, copies(scope))
        self._roots = originals(scope.nodes, _is_looked_through)

    def root(self, name: str) -> str:
        return self._roots.get(name, name)

    def made_by(self, name: str) -> str:
        producer = self.producers.get(name)
        return kind(producer) if producer else ""

    def constants(self, node: FrozenNode) -> tuple[int | None, ...]:
        known = self.scope.constants
        return tuple([self.numbers.get(name) for name in node.inputs if name in known])


class _Aligner:
    """The state of matching two scopes by structure."""

    def __init__(self, before: Scope, after: Scope, outer: Mapping[str, str]) -> None:
        self._inputs = pair_ports(before.graph.fed_inputs, after.graph.fed_inputs, {}, {})
        self._was = {new.name: old.name for old, new in self._inputs.pairs}
        if after.parent is not None:
            self._was |= {name: outer.get(name, name) for name in after.graph.outer_reads}
        self._same = set(self._was)
        table: dict[Hashable, int] = {}
        self._old = _Side(before, {old: ("fed", old) for old in self._was.values()}, table)
        self._new = _Side(after, {new: ("fed", old) for new, old in self._was.items()}, table)

    def align(self, outputs_may_move: bool) -> Matching:
        before, after = self._old.scope, self._new.scope
        self._match_numbers()
        outputs = self._match_outputs(outputs_may_move)
        self._sweep_back(identical_only=True)
        if self._unmatched():
            names_kept = self._names_are_kept()
            self._anchor(lambda side, node: side.constants(node) or None, names_kept)
            if names_kept:
                self._anchor(lambda _, node: node.outputs, names_kept)
            self._sweep_back(identical_only=False)
            self._sweep_forward()
            if names_kept:
                self._match_names()
            self._sweep_back(identical_only=False)
        return Matching(before, after, self._was, self._same, self._inputs, outputs)

    def _unmatched(self) -> list[FrozenNode]:
        constants, was = self._new.scope.constants, self._was
        nodes = [node for node in self._new.scope.nodes if node.outputs]
        return [n for n in nodes if n.outputs[0] not in was and n.outputs[0] not in constants]

    def _link(self, new: str, old: str, same: bool) -> None:
        if new and old and self._was.setdefault(new, old) == old and same:
            self._same.add(new)

    def _same_type(self, new: str, old: str) -> bool:
        return self._new.scope.types.get(new) == self._old.scope.types.get(old)

    def _identical(self, new: FrozenNode, old: FrozenNode) -> bool:
        return signature(new) == signature(old) and (
            is_hardware(new) or self._new.constants(new) == self._old.constants(old)
        )

    def _match_numbers(self) -> None:
        """Pairs tensors of equal value number: by name, or else by producer's kind and order."""
        old, new = self._old, self._new
        first = {number: name for name, number in reversed(old.numbers.items())}
        alike = {(n, old.made_by(name)): name for name, n in reversed(old.numbers.items())}
        queues: dict[tuple[int, str], deque[str]] = {}
        for name, number in old.numbers.items():
            if new.numbers.get(name) != number:
                queues.setdefault((number, old.made_by(name)), deque()).append(name)
        for name, number in new.numbers.items():
            if old.numbers.get(name) == number:
                self._link(name, name, True)
            # Equal constants abound, so they are told apart later, by who reads them.
            elif number in first and name not in new.scope.constants:
                queue = queues.get(key := (number, new.made_by(name)))
                self._link(name, queue.popleft() if queue else alike.get(key, first[number]), True)

    def _match_outputs(self, may_move: bool) -> Ports:
        old, new = self._old, self._new
        ports = pair_ports(
            old.scope.graph.outputs, new.scope.graph.outputs, old.numbers, new.numbers
        )
        kept = set(self._was.values())
        for (was, _), (now, _) in ports.pairs:
            equal = old.numbers.get(was) == new.numbers.get(now)
            # An output that was moved up or down the graph is another tensor.
            if equal or not (may_move and (was in kept or now in self._was)):
                alike = old.scope.type_of(was).shape == new.scope.type_of(now).shape
                self._was[now] = was
                self._link(now, was, equal or alike)
        return ports

    def _sweep_back(self, identical_only: bool) -> None:
        for node in reversed(self._new.scope.nodes):
            output = next((name for name in node.outputs if name in self._was), None)
            if output is None or all(name in self._was for name in node.inputs):
                continue
            was, same = self._was[output], output in self._same
            if self._old.made_by(was) != kind(node):
                if _is_looked_through(node):
                    self._link(node.inputs[0], was, same and kind(node) != "Cast")
                    continue
                was = self._old.root(was)
            if self._old.made_by(was) == kind(node):
                old = self._old.producers[was]
                self._link_inputs(node, old, same and self._identical(node, old), identical_only)
            elif was in self._old.producers:
                self._link_weights(node, self._old.producers[was])

    def _link_weights(self, node: FrozenNode, old: FrozenNode) -> None:
        """Pairs the constants of an op with those of the op that it replaced, by size."""
        for now, was in zip(node.inputs, old.inputs):
            mine, theirs = self._new.scope.constants.get(now), self._old.scope.constants.get(was)
            if mine is not None and theirs is not None and mine.size == theirs.size:
                self._link(now, was, mine == theirs)

    def _link_inputs(self, node: FrozenNode, old: FrozenNode, same: bool, sure_only: bool) -> None:
        olds = old.inputs
        if node.op_type in ("Add", "Mul"):
            olds = max(olds, olds[::-1], key=lambda order: self._likeness(node, order))
        for now, was in zip(node.inputs, olds):
            if now in self._was:
                continue
            if now in self._new.scope.constants and was in self._old.scope.constants:
                self._link(now, was, self._new.numbers.get(now) == self._old.numbers.get(was))
            elif same and self._same_type(now, was):
                self._link(now, was, True)
            elif not sure_only:
                now, was = self._new.root(now), self._old.root(was)
                if self._new.made_by(now) == self._old.made_by(was):
                    self._link(now, was, False)

    def _likeness(self, node: FrozenNode, olds: tuple[str, ...]) -> int:
        return sum(
            2 * (self._was.get(now) == was) + (self._new.made_by(now) == self._old.made_by(was))
            for now, was in zip(node.inputs, olds)
        )

    def _free_old_nodes(self) -> list[FrozenNode]:
        taken = {
            was
            for now, was in self._was.items()
            if self._new.made_by(now) == self._old.made_by(was)
        }
        return [node for node in self._old.scope.nodes if taken.isdisjoint(node.outputs)]

    def _anchor(self, clue: Callable[[_Side, FrozenNode], Hashable], names_kept: bool) -> None:
        """Pair the nodes that are alone, on both sides, in their kind and clue."""

        def unique(side: _Side, nodes: list[FrozenNode]) -> dict[Hashable, FrozenNode | None]:
            found: dict[Hashable, FrozenNode | None] = {}
            for node in nodes:
                if (key := clue(side, node)) is not None:
                    found[kind(node), key] = None if (kind(node), key) in found else node
            return found

        olds = unique(self._old, self._free_old_nodes())
        for key, node in unique(self._new, self._unmatched()).items():
            if node and (old := olds.get(key)):
                kept = names_kept and node.outputs == old.outputs
                self._link_outputs(node, old, kept and self._identical(node, old))

    def _link_outputs(self, node: FrozenNode, old: FrozenNode, same: bool) -> None:
        same = same or (is_hardware(node) and is_hardware(old))
        for now, was in zip(node.outputs, old.outputs):
            self._link(now, was, same and self._same_type(now, was))

    def _sweep_forward(self) -> None:
        readers: dict[tuple[str, str], deque[FrozenNode]] = {}
        for old in self._free_old_nodes():
            for name in old.inputs:
                readers.setdefault((self._old.root(name), kind(old)), deque()).append(old)
        taken: set[int] = set()
        for node in self._unmatched():
            fed = [name for name in node.inputs if name and name not in self._new.scope.constants]
            for name in fed:
                was = self._was.get(name) or self._was.get(self._new.root(name), "")
                queue = readers.get((self._old.root(was), kind(node)), deque())
                while queue and id(queue[0]) in taken:
                    queue.popleft()
                if was and queue:
                    taken.add(id(old := queue.popleft()))
                    same = self._same.issuperset(fed) and self._identical(node, old)
                    self._link_outputs(node, old, same)
                    break
            else:
                if fed and fed[0] in self._was and has(node, Trait.COPIES):
                    for name in node.outputs:
                        self._link(name, self._was[fed[0]], fed[0] in self._same)

    def _names_are_kept(self) -> bool:
        producers = self._new.producers
        kept = [now == was for now, was in self._was.items() if now in producers]
        return sum(kept) >= 0.9 * len(kept)

    def _match_names(self) -> None:
        old, new = self._old.scope, self._new.scope
        for name in (new.graph.defined & old.graph.defined) - set(self._was.values()):
            if self._same_type(name, name) or (name in new.constants and name in old.constants):
                self._link(name, name, False)


def _is_looked_through(node: FrozenNode) -> bool:
    return has(node, Trait.COPIES) or kind(node) == "Cast"
