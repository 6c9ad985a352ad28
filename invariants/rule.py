"""What a rule is."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from leeboard.diagnostics.code import Code, all_codes
from leeboard.diagnostics.finding import Finding

if TYPE_CHECKING:
    from leeboard.invariants.change import Change
    from leeboard.invariants.examples import Example
    from leeboard.invariants.scope import Scope
    from leeboard.invariants.snapshot import Snapshot
    from leeboard.invariants.values.outcome import Outcome


class Rule(Code):
    """A code that checks graphs.

    A rule overrides `flaws` or `scope_flaws` for what is wrong with one graph, `changes` for
    what only a pair shows, and `ran` for what running shows.

    The engine drops each flaw that the graph had before the pass: one of the same rule, on the
    matching tensor (or node), with the same `before` and `after`. So those two hold no names.
    """

    bad: ClassVar["Example | str"]
    good: ClassVar["Example | str"]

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


@cache
def all_rules() -> Mapping[str, Rule]:
    """Every rule by its name, in alphabetical order."""
    return {name: code for name, code in all_codes().items() if isinstance(code, Rule)}
