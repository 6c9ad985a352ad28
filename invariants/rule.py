"""What a rule is, with the types that one is written in."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar

from leeboard.diagnostics.code import Code, all_codes
from leeboard.diagnostics.finding import Finding
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.change import Change
from leeboard.invariants.examples import Example
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.outcome import Outcome

__all__ = ["Change", "Example", "Finding", "Findings", "Outcome", "Rule", "Scope", "Snapshot"]

Findings = Iterable[Finding]


class Rule(Code):
    """A code that checks graphs.

    A rule overrides `flaws` or `scope_flaws` for what is wrong with one graph, `changes` for
    what only a pair shows, and `ran` for what running shows.

    The engine drops each flaw that the graph had before the pass: one of the same rule, on the
    matching tensor (or node), with the same `before` and `after`. So those two hold no names.
    """

    bad: ClassVar[Example | str]
    good: ClassVar[Example | str]

    def flaws(self, snapshot: Snapshot) -> Findings:
        """Called at most once for each snapshot."""
        return [flaw for scope in snapshot.scopes for flaw in self.scope_flaws(scope)]

    def scope_flaws(self, scope: Scope) -> Findings:
        """Called for the main graph, each subgraph and each local function."""
        return ()

    def changes(self, change: Change) -> Findings:
        return ()

    def ran(self, outcome: Outcome) -> Findings:
        """Called with `execute`, with only what the graph did not show before the pass."""
        return ()

    def retell(self, flaw: Finding, change: Change) -> Finding:
        """A new flaw, reworded with what is known of the graph before the pass."""
        return flaw

    def on_tensor(self, scope: Scope, name: str, predicate: str, **fields: Any) -> Finding:
        """A finding that says `predicate` of a tensor. Its node is the producer, unless given."""
        fields["node"] = fields.get("node") or scope.graph.producers.get(name)
        return self.finding(f"{scope.describe(name)} {predicate}", tensor=name, **fields)

    def on_node(self, node: FrozenNode, message: str, **fields: Any) -> Finding:
        """A finding on a node and its first output."""
        return self.finding(message, tensor=next(iter(node.outputs), None), node=node, **fields)


@cache
def all_rules() -> Mapping[str, Rule]:
    """Every rule by its name, in alphabetical order."""
    return {name: code for name, code in all_codes().items() if isinstance(code, Rule)}
