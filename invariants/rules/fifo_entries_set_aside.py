from leeboard.invariants.rule import Rule


class FifoEntriesSetAside(Rule):
    """A folding file has settings for FIFOs or width converters, which are not used.

    Their numbers and depths belong to FINN's design, whose layers have other timing. Leeboard
    inserts its own, and sizes them for its own layers.
    """

    name = "fifo-entries-set-aside"
    severity = "note"
    bad = '{"StreamingFIFO_rtl_0": {"depth": 512}, "MVAU_hls_0": {"PE": 4, "SIMD": 8}}'
    good = '{"MVAU_hls_0": {"PE": 4, "SIMD": 8}}'
