"""What a rule is given about one pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from leeboard.graph.frozen import Declaration
from leeboard.graph.samples import Feed
from leeboard.invariants.contract import Contract
from leeboard.invariants.matching import Matching, match_scopes
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.snapshot import Analysed, Snapshot


@dataclass(frozen=True)
class Change(Analysed):
    """The graphs around one pass. `flawed` names the tensors that had a flaw, which it may mend."""

    before: Snapshot
    after: Snapshot
    contract: Contract
    provenance: Provenance | None = None
    feeds: Sequence[Feed] | None = None
    flawed: frozenset[str | None] = frozenset()

    @cached_property
    def matching(self) -> Matching:
        """The main graph's tensors."""
        return match_scopes(
            self.before.main,
            self.after.main,
            self.provenance,
            outputs_may_move=self.contract.allows("interface"),
        )

    @cached_property
    def matchings(self) -> Sequence[Matching]:
        """The main graph's first, then those of subgraphs and local functions."""
        found = {id(self.after.main): self.matching}
        pending = [self.matching]
        for matching in pending:
            pending += [
                each for each in matching.inner() if found.setdefault(id(each.after), each) is each
            ]
        return pending

    def ports(self) -> Iterator[tuple[str, Declaration, Declaration]]:
        """Each input and output that was kept: "input" or "output", before, and after."""
        for role, ports in (("input", self.matching.inputs), ("output", self.matching.outputs)):
            yield from ((role, old, new) for old, new in ports.pairs)

    @cached_property
    def port_names(self) -> frozenset[str]:
        graph = self.after.graph
        return frozenset(name for name, _ in (*graph.fed_inputs, *graph.outputs))
