"""What any check reports of itself."""

from leeboard.diagnostics.code import Code


class NotChecked(Code):
    """A check could not run, so silence proves nothing there.

    Where an op has no known signature, its outputs' declarations are taken on trust. With
    `--execute`, this note also names the outputs that could not be computed or compared.
    """

    name = "not-checked"
    severity = "note"
