"""What a rule is, and how the files in `rules/` are found."""

import pkgutil
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.finding import Finding, Severity

if TYPE_CHECKING:
    from leeboard.invariants.change import Change
    from leeboard.invariants.examples import Example
    from leeboard.invariants.scope import Scope
    from leeboard.invariants.snapshot import Snapshot
    from leeboard.invariants.values.outcome import Outcome


class Rule:
    """The docstring is the rule's page: a line that says what it finds, then why that matters.

    A rule overrides `flaws` or `scope_flaws` for what is wrong with one graph, `changes` for
    what only a pair shows, and `ran` for what running shows. One that overrides none describes a
    finding that is raised elsewhere, and its examples are plain text.

    The engine drops each flaw that the graph had before the pass: one of the same rule, on the
    matching tensor (or node), with the same `before` and `after`. So those two hold no names.
    """

    name: ClassVar[str]
    severity: ClassVar[Severity] = "error"
    fix: ClassVar[str | None] = None
    bad: ClassVar["Example | str"]
    good: ClassVar["Example | str"]
    # The rules whose finding, on the same tensor or just upstream, makes this one a mere effect.
    follows: ClassVar[tuple[str, ...]] = ()
    # Whether all its findings of one severity are given as one, however far apart they lie.
    grouped: ClassVar[bool] = False
    # Whether it applies only with `execute`. Any error upstream then explains its finding.
    executes: ClassVar[bool] = False

    def flaws(self, snapshot: "Snapshot") -> Iterable[Finding]:
        """Called at most once for each snapshot."""
        return [flaw for scope in snapshot.scopes for flaw in self.scope_flaws(scope)]

    def scope_flaws(self, scope: "Scope") -> Iterable[Finding]:
        """Called for the main graph, each subgraph and each local function."""
        return ()

    def changes(self, change: "Change") -> Iterable[Finding]:
        return ()

    def ran(self, outcome: "Outcome") -> Iterable[Finding]:
        """Called with `execute`, with only what the graph did not show before the pass."""
        return ()

    def retell(self, flaw: Finding, change: "Change") -> Finding:
        """A new flaw, reworded with what is known of the graph before the pass."""
        return flaw

    def finding(
        self,
        message: str,
        *,
        node: FrozenNode | None = None,
        severity: Severity | None = None,
        **fields: Any,
    ) -> Finding:
        """A finding of this rule; `fields` are those of `Finding`."""
        fields.setdefault("fix", self.fix)
        label = node.label if node else None
        return Finding(self.name, severity or self.severity, message, node=label, **fields)


@cache
def all_rules() -> Mapping[str, Rule]:
    """Every rule by its name, in alphabetical order."""
    package = import_module("leeboard.invariants.rules")
    rules = {}
    for entry in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for found in vars(import_module(entry.name)).values():
            if isinstance(found, type) and issubclass(found, Rule) and "name" in vars(found):
                rules[found.name] = found()
    return dict(sorted(rules.items()))
