"""onnxoptimizer's passes. They are C++, and Python knows only their names."""

from importlib import import_module

import onnx

from leeboard.interop.libraries.adapter import Adapter, beyond

MODULE = "onnxoptimizer"
# The words in the names of passes that are not an op's name, and the ops that they stand for.
_WORDS = {
    "bn": "BatchNormalization",
    "bias": "Add",
    "pool": "MaxPool AveragePool",
    "reduce": "ReduceSum ReduceMean ReduceMax",
    "unit": "Add Sub Mul Div",
    "idempotent": "Relu Ceil Floor Round Sign Reshape",
    "monotone": "Exp Log Sqrt Softmax",
    "qkv": "MatMul",
}


def default_passes() -> list[str]:
    """Those that `optimize` runs. The others split a model, rename it, or need a setting."""
    names = import_module(MODULE).get_fuse_and_elimination_passes()
    return [name for name in names if name != "nop"]


def all_passes() -> list[str]:
    return list(import_module(MODULE).get_available_passes())


def named(name: str) -> Adapter:
    optimize = import_module(MODULE).optimize
    transform = beyond(lambda m: optimize(m, []), lambda m: optimize(m, [name]), MODULE)
    return Adapter(optimize, "proto", transform, ops_in(name), name)


def ops_in(name: str) -> tuple[str, ...]:
    """The ops that a pass's name speaks of."""
    words = name.split("_")
    words += [word.removesuffix("s") for word in words]
    known = {schema.name.lower(): schema.name for schema in onnx.defs.get_all_schemas()}
    return tuple(op for word in words for op in (_WORDS.get(word) or known.get(word, "")).split())
