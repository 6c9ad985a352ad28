from leeboard.invariants.rule import Rule


class NotDeterministic(Rule):
    """Two runs of a pass on the same graph gave different results.

    The pass draws random numbers, keeps state between calls, or orders things by their address.
    A build then cannot be repeated. Where only names differ this is a warning. The random tensor
    names of qonnx's own `make_new_valueinfo_name` do not count.
    """

    name = "not-deterministic"
    bad = 'name = f"buffer_{uuid.uuid4().hex}"'
    good = 'name = f"{node.output[0]}_buffer"'
