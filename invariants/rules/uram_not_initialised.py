from leeboard.invariants.rule import Rule


class UramNotInitialised(Rule):
    """Weights, thresholds or other constants are in UltraRAM that the device cannot initialise.

    Only a Versal bitstream can give UltraRAM its contents, and Leeboard loads nothing at run time.
    FIFOs and line buffers start empty, and may use any UltraRAM. It is a note if the build names no
    board or part.
    """

    name = "uram-not-initialised"
    severity = "warning"
    bad = '{"MVAU_hls_1": {"ram_style": "ultra"}}  # with --board ZCU104'
    good = '{"MVAU_hls_1": {"ram_style": "block"}}'
