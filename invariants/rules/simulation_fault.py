from leeboard.invariants.rule import Rule


class SimulationFault(Rule):
    """A layer's C++ went wrong while it ran.

    It read an empty stream, left beats unread or crashed; or, under `--sanitize`, ASan or UBSan
    reported it. The finding names the layer and the line.
    """

    name = "simulation-fault"
    bad = "for (unsigned i = 0; i <= PE; ++i) sums[i] = 0;"
    good = "for (unsigned i = 0; i < PE; ++i) sums[i] = 0;"
