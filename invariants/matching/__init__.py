"""Which tensor after a pass is which tensor before it. Names are not identity."""

from leeboard.invariants.matching.aligner import Matching, match_scopes

__all__ = ["Matching", "match_scopes"]
