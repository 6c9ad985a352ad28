from leeboard.invariants.rule import Rule


class UnreachableTarget(Rule):
    """No folding reaches the target frame rate, so the design is folded for the best there is.

    A layer moves at most one pixel, or one position of its kernel, in a cycle, and a folding file
    may hold it to less. The finding names that layer. It is a note if no target was given.
    """

    name = "unreachable-target"
    severity = "warning"
    bad = "leeboard build model.onnx -o out --target-fps 1000000000"
    good = "leeboard build model.onnx -o out --target-fps 10000"
