"""Which tensor after a pass is which tensor before it. Names are not identity."""

from leeboard.invariants.matching.aligner import Matching, match_scopes
from leeboard.invariants.matching.ports import Ports

__all__ = ["Matching", "Ports", "match_scopes"]
