from leeboard.invariants.rule import Rule


class RoundingTies(Rule):
    """Some values lie so near a quantiser's boundary that float32 rounding decides their side.

    The integer graph has no rounding error, so it may choose the other side; it may also order two
    scores that are equal as integers differently. Such ties are counted, and are no fault. In a
    deep network, one can still change the final output.
    """

    name = "rounding-ties"
    severity = "note"
    bad = "scale 0.1: 0.1 + 0.2 is not 0.3 in float32, so a sum misses its tie"
    good = "scale 0.125: every sum is exact, and so is every output"
