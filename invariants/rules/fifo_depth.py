from leeboard.invariants.rule import Rule


class FifoDepth(Rule):
    """A FIFO setting in the config does not give the frame rate that is wanted.

    A depth from `fifo_depths` is kept even if it is too small: the finding says what it costs, and
    what the FIFO needs. One so small that the design stops is reported as `fifo-deadlock`. A
    `fifo_target_fps` beyond the slowest layer's rate is reported here too.
    """

    name = "fifo-depth"
    severity = "warning"
    bad = "[fifo_depths]\nStreamingFIFO_rtl_4 = 2  # fifo_sizing.json gives it 96"
    good = "[fifo_depths]\nStreamingFIFO_rtl_4 = 128"
