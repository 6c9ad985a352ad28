from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import annotations_of
from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import array_of, optional_input, sole_reader
from leeboard.ops.arithmetic import NEUTRAL
from leeboard.ops.catalogue import has, kinds_with
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class RemoveIdentities(RewritePass):
    """Remove nodes that hand their input on unchanged.

    Those are Identity, Dropout outside training, a Cast to the same type, a Transpose that moves
    no axis, a reshape to the same shape, and `x + 0`, `x - 0`, `x * 1`, `x / 1` where the constant
    does not broadcast `x`. One stays where it keeps two names or two annotations apart.
    """

    op_types = (
        "Identity",
        "DebugMarker",
        "Dropout",
        "Cast",
        "Expand",
        *kinds_with(Trait.RESHAPES | Trait.ARITHMETIC),
        "Transpose",
    )

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = _passed_on(node), node.outputs[0]
        if source is None or any(v.uses() or v.is_graph_output() for v in node.outputs[1:]):
            return
        kept, dropped = annotations_of(source), annotations_of(result)
        if any(kept.get(key, value) != value for key, value in dropped.items()):
            return
        if source.is_graph_input() and dropped.keys() - kept.keys():
            return
        if result.is_graph_output() and (source.producer() is None or not sole_reader(source)):
            return
        rewriter.replace(result, source)


def _passed_on(node: ir.Node) -> ir.Value | None:
    source, result = optional_input(node, 0), value_type(node.outputs[0])
    if source is None:
        return None
    if node.op_type in NEUTRAL:
        return _beside_neutral(node)
    if node.op_type == "Dropout":
        training = optional_input(node, 2)
        mode = array_of(training)
        same = training is None or (mode is not None and not mode.any())
    elif node.op_type == "Cast":
        # Runtimes compute float16 in float32, and a Cast is where they round.
        rounds = source.dtype in (None, ir.DataType.FLOAT16)
        same = not rounds and node.attributes.get_int("to") == source.dtype
    elif node.op_type == "Transpose":
        perm = node.attributes.get_ints("perm")
        same = perm is not None and list(perm) == sorted(perm)
    elif has(node, Trait.RESHAPES) or node.op_type == "Expand":
        same = result.static_shape is not None and result == value_type(source)
    else:
        same = True
    return source if same else None


def _beside_neutral(node: ir.Node) -> ir.Value | None:
    orders = [node.inputs, node.inputs[::-1]] if node.op_type in ("Add", "Mul") else [node.inputs]
    for source, other in (order for order in orders if len(order) == 2):
        constant = array_of(other)
        if source is None or constant is None or not np.all(constant == NEUTRAL[node.op_type]):
            continue
        shape = value_type(source).shape or ()
        pairs = zip(constant.shape[::-1], shape[::-1])
        if constant.ndim <= len(shape) and all(size in (1, dim) for size, dim in pairs):
            return source
    return None
