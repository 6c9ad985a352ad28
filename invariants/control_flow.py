"""The types that flow into and out of the bodies of `If`, `Loop` and `Scan`."""

from collections.abc import Sequence

from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode, TensorType
from leeboard.ops.base import InvalidNodeError

_BODIES = {"If": ("then_branch", "else_branch"), "Loop": ("body",), "Scan": ("body",)}


def body_inputs(node: FrozenNode, given: Sequence[TensorType], opset: int) -> list[TensorType]:
    """What the node hands to its body. Shapes may change from one iteration to the next."""
    containers = [TensorType(each.dtype) for each in given]
    if node.op_type == "Loop":
        return [TensorType("int64"), TensorType("bool"), *containers[2:]]
    # The first Scan had the lengths of a batch of sequences as its first input.
    return containers[opset < 9 :] if node.op_type == "Scan" else []


def outputs(
    node: FrozenNode, handed: Sequence[TensorType], results: Sequence[Sequence[TensorType]]
) -> list[TensorType]:
    """The node's output types, from those of its bodies. Raises `InvalidNodeError`."""
    for key in _BODIES[node.op_type]:
        body = node.attrs.get(key)
        if not isinstance(body, FrozenGraph):
            raise InvalidNodeError(node, f"attribute {key} is missing")
        wanted = (len(handed), len(node.outputs) + (node.op_type == "Loop"))
        if (len(body.fed_inputs), len(body.outputs)) != wanted:
            raise InvalidNodeError(
                node,
                f"its {key} needs {wanted[0]} inputs and {wanted[1]} outputs, "
                f"and has {len(body.fed_inputs)} and {len(body.outputs)}",
            )
    if node.op_type == "If":
        return [_either(node, *pair) for pair in zip(results[0], results[-1])]
    if node.op_type == "Loop":
        carried, produced = handed[2:], results[0][1:]
    else:
        scanned = node.attrs.get("num_scan_inputs", 0)
        carried, produced = handed[: len(handed) - scanned], results[0]
    for first, later in zip(carried, produced):
        if first.dtype and later.dtype and first.dtype != later.dtype:
            raise InvalidNodeError(
                node, f"a value enters its body as {first.dtype}, and comes back as {later.dtype}"
            )
    return [TensorType(each.dtype) for each in produced]


def _either(node: FrozenNode, first: TensorType, second: TensorType) -> TensorType:
    if first == second:
        return first
    if first.dtype and second.dtype and first.dtype != second.dtype:
        raise InvalidNodeError(node, f"one branch gives {first.dtype}, the other {second.dtype}")
    if first.other or second.other:
        return UNKNOWN
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return TensorType(first.dtype or second.dtype)
    shape = tuple(a if a == b else None for a, b in zip(first.shape, second.shape))
    return TensorType(first.dtype or second.dtype, shape)
