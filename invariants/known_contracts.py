"""The contracts of qonnx's and FINN's transformations, and of FINN's standard steps."""

from leeboard.invariants.contract import Contract

_TRANSFORMATIONS = {"GiveReadableTensorNames": "io-names", "GiveRandomTensorNames": "io-names"}


def transformation_contract(transformation: object) -> Contract:
    """What a qonnx or FINN transformation may change; nothing, for one that we do not know."""
    return Contract.of(_TRANSFORMATIONS.get(type(transformation).__name__, ""))
