"""A maker for a standard op that has none of its own, worked out from the op's schema."""

import numpy as np
import onnx

from leeboard.ops.catalogue import kinds_with
from leeboard.ops.runtime import run_standard
from leeboard.ops.traits import Trait
from leeboard.search.generate.builder import Builder
from leeboard.search.generate.space import Maker
from leeboard.search.generate.tape import UnfitError
from leeboard.support.errors import LeeboardError


def maker_from_schema(op_type: str) -> Maker | None:
    """The op's maker; None unless it is standard, is not random, and needs no attribute."""
    if not onnx.defs.has(op_type) or op_type in kinds_with(Trait.RANDOM):
        return None
    schema = onnx.defs.get_schema(op_type)
    if schema.min_input not in (1, 2) or any(attr.required for attr in schema.attributes.values()):
        return None
    allowed = [name for rule in schema.type_constraints[:1] for name in rule.allowed_type_strs]
    spellings = {"float": "float32", "int64": "int64", "int32": "int32", "bool": "bool"}
    dtypes = tuple(ours for theirs, ours in spellings.items() if f"tensor({theirs})" in allowed)
    return Maker(op_type, op_type, _make, dtypes=dtypes) if dtypes else None


def _make(g: Builder, op_type: str) -> None:
    x = g.operand(lambda tensor: tensor.is_static)
    count = onnx.defs.get_schema(op_type).min_input
    inputs = [x, *(g.parameter(x.dims, x.dtype, sign="positive") for _ in range(count - 1))]
    g.apply(op_type, *inputs)
    # A schema does not say what onnxruntime can run, so the node is tried.
    values = {t.name: np.ones(t.dims, t.dtype) if t.value is None else t.value for t in inputs}
    try:
        run_standard(g.nodes[-1], values, {"": g.opset})
    except LeeboardError as error:
        raise UnfitError from error
