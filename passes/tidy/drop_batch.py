from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import EXPORT_BATCH
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node, value_type
from leeboard.graph.frozen import TensorType
from leeboard.graph.ir_values import array_of, constant_of, fed_inputs, optional_input, static_shape
from leeboard.invariants.contract import Contract
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.infer import infer_node
from leeboard.ops.traits import Trait
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.windows import pad_widths

# Ops that treat each row of axis 0 alike and alone, unless their `axis` is that one or they
# change its length.
_BY_ROW = (
    Trait.ELEMENTWISE
    | Trait.SELECTS
    | Trait.RESIZES
    | Trait.POOL
    | Trait.MAXIMUM
    | Trait.TOTALS
    | Trait.PRODUCT
    | Trait.NORMALISES
    | Trait.RANKS
)
# The input that spells out the result's shape.
_SIZES = {"Reshape": 1, "Resize": 3}


@dataclass(frozen=True)
class DropBatch(Pass):
    """Make a model that was exported with a batch of N take one sample.

    The first axis is a batch if all inputs share its length, and no node mixes its rows. The
    inputs are annotated with N, so that samples may still be given in batches of N.
    """

    contract = Contract.of("interface")

    def run(self, rewriter: Rewriter) -> None:
        inputs = fed_inputs(rewriter.graph)
        shapes = [static_shape(value) or () for value in inputs]
        if not shapes or min(map(len, shapes)) < 2 or len({shape[0] for shape in shapes}) > 1:
            return
        batch = shapes[0][0]
        if batch < 2 or (plan := _one_sample(rewriter, inputs, batch)) is None:
            return
        types, sizes = plan
        for node, size in sizes.items():
            rewriter.set_input(node, _SIZES[node.op_type], rewriter.constant(size, "shape"))
        for value, declared in types.items():
            rewriter.declare(value, declared)
        for value in inputs:
            rewriter.set_annotation(value, EXPORT_BATCH, str(batch))


def _one_sample(
    rewriter: Rewriter, inputs: list[ir.Value], batch: int
) -> tuple[dict[ir.Value, TensorType], dict[ir.Node, Array]] | None:
    """The types and the shape operands for one sample; None if axis 0 is no batch."""

    def share(value: ir.Value) -> TensorType:
        rows, *rest = static_shape(value) or (1,)
        return TensorType(value_type(value).dtype, None if rows % batch else (rows // batch, *rest))

    types, sizes = {value: share(value) for value in inputs}, {}
    for node in rewriter.graph:
        # A subgraph may read the batch without naming it among its node's inputs.
        if has(node, Trait.CONTROL_FLOW):
            return None
        read = {value.name or "": value for value in node.inputs if value is not None}
        if types.keys().isdisjoint(read.values()):
            continue
        wanted = [share(value) for value in node.outputs]
        if not _works_by_row(node, types) or any(each.shape is None for each in wanted):
            return None
        given = {name: types.get(value) or value_type(value) for name, value in read.items()}
        constants = {name: found for name, value in read.items() if (found := constant_of(value))}
        operand = optional_input(node, _SIZES.get(node.op_type, len(node.inputs)))
        if operand is not None and (spelt := array_of(operand)) is not None and spelt.size:
            sizes[node] = np.array(wanted[0].shape, np.int64)
            constants[operand.name or ""] = Constant(sizes[node])
        try:
            if (
                infer_node(frozen_node(node), given, constants, rewriter.model.opset_imports)
                != wanted
            ):
                return None
        except (InvalidNodeError, UnsupportedOpError):
            return None
        types.update(zip(node.outputs, wanted))
    return types, sizes


def _works_by_row(node: ir.Node, batched: Container[ir.Value | None]) -> bool:
    name, rank = kind(node), len(static_shape(node.inputs[0]) or (1,))
    if name in ("MatMul", "Gemm") and len(static_shape(node.inputs[1]) or ()) < 3:
        return node.inputs[1] not in batched and not node.attributes.get_int("transA")
    if name == "Transpose":
        return list(node.attributes.get_ints("perm", ()))[:1] == [0]
    if name == "Slice":
        steps = array_of(optional_input(node, 4))
        return steps is None or bool(np.all(steps > 0))
    if name == "Pad":
        widths = pad_widths(node)
        return widths is not None and not widths[:, 0].any()
    if name == "MultiThreshold":
        return not node.attributes.get_string("data_layout", "N").startswith("C")
    axis = node.attributes.get_int(
        "axis", 0 if name in ("Gather", "Split") or name.startswith("Arg") else 1
    )
    by_row = has(node, _BY_ROW) or name == "Concat"
    ignores_axis = has(node, Trait.QUANTISER | Trait.ELEMENTWISE)
    return by_row and not is_hardware(node) and (ignores_axis or axis % rank != 0)
