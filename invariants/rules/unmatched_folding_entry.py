from leeboard.invariants.rule import Rule


class UnmatchedFoldingEntry(Rule):
    """An entry of a folding or specialisation file means no layer of the design.

    The entry is not applied, and the layer that it was meant for is folded automatically. The
    name is misspelt, or the file was written for another network or other build options.
    """

    name = "unmatched-folding-entry"
    severity = "warning"
    bad = '{"MVA_hls_3": {"PE": 10, "SIMD": 8}}'
    good = '{"MVAU_hls_3": {"PE": 10, "SIMD": 8}}'
