"""What a rule is given about one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from leeboard.graph.samples import Feed
from leeboard.invariants.contract import Contract
from leeboard.invariants.matching import Matching
from leeboard.invariants.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot


@dataclass(frozen=True)
class Change:
    before: Snapshot
    after: Snapshot
    contract: Contract
    provenance: Provenance | None = None
    feeds: Sequence[Feed] | None = None

    @cached_property
    def matching(self) -> Matching:
        """The main graph's tensors."""
        matches = self.provenance.matches if self.provenance else {n: n for n in self.before.types}
        was = {new: old for old, new in matches.items()}
        return Matching(self.before.main, self.after.main, was, frozenset(was))
