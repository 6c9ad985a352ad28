"""What any check reports of itself."""

from leeboard.diagnostics.code import Code


class NotChecked(Code):
    """A check could not run, so silence proves nothing there.

    Where an op has no known signature, its outputs' declarations are taken on trust. With
    `--execute`, this note also names the outputs that could not be computed or compared.
    """

    name = "not-checked"
    severity = "note"


class NotEquivalent(Code):
    """The prover found an input on which a layer computes something else than before.

    The next quantiser hides most small changes, so samples seldom show a weight or a threshold
    that is off by one. The prover reads every constant. A plain check calls it when a constant has
    changed in a layer that is otherwise the same, and `--prove` calls it always. The finding says
    whether an input of the whole network was found too. A contract that allows `values` excuses it.
    """

    name = "not-equivalent"
    fix = "check the constants that the pass computes for this node; if it is meant, allow `values`"
    bad = "thresholds [3, 7] on an INT4 input become [3, 6]"
    good = "thresholds [3, 90] on an INT4 input become [3, 8], and no input reaches either"
