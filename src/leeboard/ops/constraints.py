"""What a standard op demands of its inputs' shapes, where onnx's own inference does not look."""

from collections.abc import Sequence

from leeboard.graph.frozen import Dim, FrozenNode, TensorType

# The input that must have as many axes as the first.
_OF_LIKE_RANK = {
    "Conv": 1,
    "ConvInteger": 1,
    "ConvTranspose": 1,
    "DeformConv": 1,
    "MaxUnpool": 1,
    "QLinearConv": 3,
}


def rank_problem(node: FrozenNode, inputs: Sequence[TensorType]) -> str | None:
    """Asked before onnx's inference, which in onnx 1.17 ends the process on such a node."""
    place = _OF_LIKE_RANK.get(node.op_type)
    if place is None or place >= len(inputs):
        return None
    data, other = inputs[0].shape, inputs[place].shape
    if data is None or other is None or len(data) == len(other):
        return None
    return f"its input has {len(data)} axes, and {node.inputs[place]} has {len(other)}"


def shape_problem(
    node: FrozenNode, inputs: Sequence[TensorType], outputs: Sequence[TensorType]
) -> str | None:
    if node.op_type == "Reshape" and len({inputs[0].size, outputs[0].size} - {None}) > 1:
        return f"it cannot reshape {inputs[0]} to {outputs[0]}"
    if len(inputs) < 2 or not (data := inputs[0].shape) or not (second := inputs[1].shape):
        return None
    if node.op_type == "Gemm" and len(data) == len(second) == 2:
        columns = data[not node.attrs.get("transA")]
        rows = second[bool(node.attrs.get("transB"))]
        if _differ(columns, rows):
            return f"it multiplies {columns} columns by {rows} rows"
    if node.op_type == "Conv" and len(data) == len(second) > 2 and isinstance(second[1], int):
        channels = second[1] * node.attrs.get("group", 1)
        if _differ(data[1], channels):
            return f"its weights are for {channels} channels, and its input has {data[1]}"
        bias = inputs[2].size if len(inputs) > 2 else None
        if _differ(bias, second[0]):
            return f"it has {second[0]} filters and {bias} biases"
    return None


def _differ(first: Dim, second: Dim) -> bool:
    return isinstance(first, int) and isinstance(second, int) and first != second
