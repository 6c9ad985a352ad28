from leeboard.invariants.rule import Rule


class VerificationFailed(Rule):
    """A stage of the build computes something else than the stage before it.

    The streamlined graph is compared with the float source, layer by layer, and may differ only by
    rounding ties. From there on Python, C++ and Verilog must agree bit for bit. The message starts
    with the name of the check, and names the first layer that differs where it can.
    """

    name = "verification-failed"
    bad = "a step of your own edits a layer's weights after step_streamline"
    good = "the weights are edited before step_streamline, so the reference has them too"
