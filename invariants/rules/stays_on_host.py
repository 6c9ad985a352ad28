from leeboard.invariants.rule import Rule


class StaysOnHost(Rule):
    """A convolution or matrix product runs on the host, not on the accelerator.

    The finding says which pass declined it, and why. It is a note before the accelerator, where a
    float input is the usual cause, and a warning after it.
    """

    name = "stays-on-host"
    severity = "warning"
    bad = "x (float) -> MatMul -> Relu -> Quant -> MatMul"
    good = "x (float) -> Quant -> MatMul -> Relu -> Quant -> MatMul"
