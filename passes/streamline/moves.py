"""What a node that moves elements does to them."""

import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.ir_values import array_of, static_shape
from leeboard.graph.views import View
from leeboard.numerics.executor import run_node


def result_for(node: ir.Node, data: Array) -> Array:
    """What a node whose other inputs are constants makes of `data`."""
    assert node.graph is not None
    frozen = frozen_node(node)
    arrays = {n: a for n, v in zip(frozen.inputs, node.inputs) if (a := array_of(v)) is not None}
    opsets = {"": node.graph.opset_imports[""]}
    (result,) = run_node(frozen, {**arrays, frozen.inputs[0]: data}, opsets).values()
    return result


def step_through(view: View, node: ir.Node) -> View:
    """`view`, followed by what a reshape or a transpose does."""
    if node.op_type != "Transpose":
        return view.reshape(static_shape(node.outputs[0]) or ())
    perm = node.attributes.get_ints("perm") or range(len(view.end) - 1, -1, -1)
    return view.transpose(tuple(perm))
