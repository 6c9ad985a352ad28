from leeboard.invariants.rule import Rule


class HardCodedDtype(Rule):
    """A pass's source gives a new tensor a fixed element type.

    That is right until the tensor stands for one of another type, as the int64 indices after a
    LabelSelect do. Raised by `leeboard lint`; a warning if the pass also has a `dtype-drift`.
    """

    name = "hard-coded-dtype"
    severity = "note"
    fix = "take the element type from the tensor that the new one stands for"
    bad = "helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)"
    good = "helper.make_tensor_value_info(name, old.type.tensor_type.elem_type, shape)"
