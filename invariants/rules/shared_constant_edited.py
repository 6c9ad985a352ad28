from leeboard.invariants.rule import Rule


class SharedConstantEdited(Rule):
    """A pass's source overwrites a constant, and never asks which nodes read it.

    Exporters merge equal constants, so the edit can reach another node. Raised by `leeboard lint`;
    a warning if the pass also has a `value-change`.
    """

    name = "shared-constant-edited"
    severity = "note"
    fix = "store the new values under a new name, and point only this node at it"
    bad = "model.set_initializer(node.input[1], weights * scale)"
    good = (
        "name = model.make_new_valueinfo_name()\n"
        "model.set_initializer(name, weights * scale)\n"
        "node.input[1] = name"
    )
