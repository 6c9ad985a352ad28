from leeboard.invariants.rule import Rule


class TargetLimit(Rule):
    """A node is outside the limits of the back end that `--target` names.

    It is an error where the back end would refuse the model, often with a bare error code, and a
    note where the node only stays on the host. docs/targets.md describes the limits.
    """

    name = "target-limit"
    fix = "change the node to keep the limit, or cut the network before it"
    bad = "For example-npu: DequantizeLinear, then Softmax over [1, 2]."
    good = "For example-npu: DequantizeLinear, then Softmax over [1, 10]."
