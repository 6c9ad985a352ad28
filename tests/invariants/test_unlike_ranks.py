"""Nodes on which the inference of older onnx releases ends the process."""

import pytest

from leeboard.graph.frozen import FrozenNode, TensorType
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.infer import infer_node


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose", "DeformConv"])
@pytest.mark.parametrize(("data", "weights"), [((1, 3, 1), ()), ((2, 2), (2, 2, 2))])
def test_weights_of_another_rank_make_a_node_invalid(op_type, data, weights):
    node = FrozenNode(op_type, ("x", "w"), ("y",), {})
    types = {"x": TensorType("float32", data), "w": TensorType("float32", weights)}
    with pytest.raises(InvalidNodeError, match=f"{len(data)} axes, and w has {len(weights)}"):
        infer_node(node, types, {}, {"": 19})
