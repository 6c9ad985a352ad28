from leeboard.invariants.rule import Rule


class FifoDepth(Rule):
    """A FIFO depth that was given in the config is too small.

    The depth is kept. The finding says what it costs and what the FIFO needs: a warning where the
    design only runs slower, and an error where it deadlocks.
    """

    name = "fifo-depth"
    severity = "warning"
    bad = "[fifo_depths]\nStreamingFIFO_rtl_4 = 2  # fifo_sizing.json gives it 96"
    good = "[fifo_depths]\nStreamingFIFO_rtl_4 = 128"
