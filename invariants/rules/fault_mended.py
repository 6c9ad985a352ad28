from leeboard.invariants.rule import Rule


class FaultMended(Rule):
    """A graph on which the base's version of a pass goes wrong no longer shows that fault.

    Raised by `leeboard lint --base`. The finding's `before` is the rule of the mended fault.
    """

    name = "fault-mended"
    severity = "note"
    bad = "- dtype = TensorProto.FLOAT\n+ dtype = old.type.tensor_type.elem_type"
    good = "- dtype = TensorProto.FLOAT\n+ element_type = TensorProto.FLOAT"
