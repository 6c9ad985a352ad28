"""Deriving the types of a node's outputs from its inputs, for standard and custom ops alike."""

import re
from collections.abc import Hashable, Mapping

import numpy as np
import onnx

from leeboard.graph.constant import Constant
from leeboard.graph.from_proto import freeze_type
from leeboard.graph.frozen import UNKNOWN, EmptyList, FrozenNode, RawAttribute, Shape, TensorType
from leeboard.graph.to_proto import node_proto, opset_ids, type_proto
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has, is_contrib_quantiser
from leeboard.ops.constraints import rank_problem, shape_problem
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait
from leeboard.ops.windows import Window
from leeboard.support.cache import Cache

# Constants above this size are never shapes, axes or scales, so inference does not see them.
_SHAPE_DATA_SIZE = 64
# Of the float constants, only these ops' decide a shape.
_READS_FLOATS = frozenset({"Resize", "Upsample", "Range", "OneHot"})
_NEWEST_OPSET = onnx.defs.onnx_opset_version()
# onnx takes a version as a 32-bit integer, and a file may hold any.
_BEYOND_ANY_OPSET = 1000
# onnxruntime puts these in the standard domain, whatever the opset.
_RUNTIME_OPS = frozenset(
    {"LayerNormalization", "SimplifiedLayerNormalization", "MemcpyFromHost", "MemcpyToHost"}
)
_LITERAL_DTYPES = {"value_int": np.int64, "value_float": np.float32}
_PLAIN_ATTRIBUTES = frozenset({int, float, str, tuple, EmptyList})
_cache = Cache[list[TensorType]](50_000)


def infer_node(
    node: FrozenNode,
    types: Mapping[str, TensorType],
    constants: Mapping[str, Constant],
    opsets: Mapping[str, int],
) -> list[TensorType]:
    """One type for each output, with None in whatever cannot be derived.

    Raises `InvalidNodeError` if the node contradicts its op, and `UnsupportedOpError` if the op
    has no known signature.
    """
    if node.attrs and not _PLAIN_ATTRIBUTES.issuperset(map(type, node.attrs.values())):
        return _infer(node, types, constants, opsets)
    # Like nodes abound in one graph, and most nodes outlive a pass.
    key: list[Hashable] = [node.op_type, node.domain, opsets.get(node.domain), *node.attrs.items()]
    for name in node.inputs:
        key.append(types.get(name, UNKNOWN) if name else None)
        if name in constants and _decides_shapes(node, constants[name]):
            key.append(constants[name].digest)
    key.extend(map(bool, node.outputs))
    try:
        return _cache.get(tuple(key), lambda: _infer(node, types, constants, opsets))
    except TypeError:  # a list of graphs cannot be hashed
        return _infer(node, types, constants, opsets)


def _decides_shapes(node: FrozenNode, constant: Constant) -> bool:
    return constant.size <= _SHAPE_DATA_SIZE and (
        constant.dtype in ("int64", "int32") or bool(node.domain) or node.op_type in _READS_FLOATS
    )


def _infer(
    node: FrozenNode,
    types: Mapping[str, TensorType],
    constants: Mapping[str, Constant],
    opsets: Mapping[str, int],
) -> list[TensorType]:
    if is_contrib_quantiser(node.domain, node.op_type):
        return _infer_standard(node._replace(domain=""), types, {}, {"": 21})
    op = custom_op(node)
    if op is None:
        stored = {name: constants[name] for name in node.inputs if name in constants}
        data = {name: each for name, each in stored.items() if _decides_shapes(node, each)}
        return _infer_standard(node, types, data, opsets)
    if len(node.inputs) < op.min_inputs:
        raise op.invalid(f"it needs {op.min_inputs} inputs, and has {len(node.inputs)}")
    inputs = [types.get(name, UNKNOWN) for name in node.inputs]
    try:
        derived = op.infer(inputs)
    except (ValueError, IndexError, TypeError, ArithmeticError) as error:
        raise op.invalid(f"its inputs do not fit its attributes: {error}") from error
    return (derived + [UNKNOWN] * len(node.outputs))[: len(node.outputs)]


def constant_value(node: FrozenNode) -> Constant | None:
    """The value of a `Constant` node, if it is a dense tensor of numbers."""
    if node.domain or len(node.attrs) != 1 or len(node.outputs) != 1:
        return None
    ((key, value),) = node.attrs.items()
    if isinstance(value, Constant):
        return value
    dtype = _LITERAL_DTYPES.get(key.removesuffix("s"))
    return Constant(np.array(value, dtype)) if dtype and type(value) is not RawAttribute else None


def mistyped_constant(
    node: FrozenNode,
    types: Mapping[str, TensorType],
    constants: Mapping[str, Constant],
    opsets: Mapping[str, int],
) -> tuple[str, str] | None:
    """For an invalid node: a constant input and a dtype, if storing constants so would mend it."""
    given = {name: types.get(name, UNKNOWN) for name in node.reads}
    if _accepts(node, given, opsets):
        return None
    fed = [each.dtype for name, each in given.items() if name not in constants and each.dtype]
    stored = [name for name in given if name in constants]
    for dtype in dict.fromkeys([*fed, "int64", "float32"]):
        odd = [name for name in stored if given[name].dtype != dtype]
        for suspects in [*([name] for name in odd), odd] if odd else []:
            recast = {name: given[name]._replace(dtype=dtype) for name in suspects}
            if _accepts(node, given | recast, opsets):
                return suspects[0], dtype
    return None


def _accepts(node: FrozenNode, types: Mapping[str, TensorType], opsets: Mapping[str, int]) -> bool:
    try:
        infer_node(node, types, {}, opsets)
    except (InvalidNodeError, UnsupportedOpError):
        return False
    return True


def merge_types(first: TensorType, second: TensorType) -> TensorType:
    """`first`, with what it leaves unknown taken from `second`."""
    if first == second or first.other is not None:
        return first
    if first == UNKNOWN:
        return second
    shape = second.shape if first.shape is None else first.shape
    if shape is not None and second.shape is not None and len(shape) == len(second.shape):
        shape = tuple(
            theirs if mine is None or (isinstance(mine, str) and isinstance(theirs, int)) else mine
            for mine, theirs in zip(shape, second.shape)
        )
    return TensorType(first.dtype or second.dtype, shape)


def shapes_conflict(first: Shape | None, second: Shape | None) -> bool:
    """Whether no array could have both shapes. A negative dim is how some tools say unknown."""
    if first is None or second is None or first == second:
        return False
    return len(first) != len(second) or any(
        isinstance(a, int) and isinstance(b, int) and a != b and min(a, b) >= 0
        for a, b in zip(first, second)
    )


def _infer_standard(
    node: FrozenNode,
    types: Mapping[str, TensorType],
    data: Mapping[str, Constant],
    opsets: Mapping[str, int],
) -> list[TensorType]:
    opsets = {domain: max(min(version, _BEYOND_ANY_OPSET), 0) for domain, version in opsets.items()}
    try:
        schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
    except (KeyError, TypeError, onnx.defs.SchemaError) as error:
        version = opsets.get(node.domain, 0)
        if not node.domain and 0 < version <= _NEWEST_OPSET and node.op_type not in _RUNTIME_OPS:
            raise InvalidNodeError(node, f"opset {version} has no such op") from error
        raise UnsupportedOpError(node) from error
    known = {name: types.get(name, UNKNOWN) for name in node.reads}
    if any(declared.dtype is None and declared.other is None for declared in known.values()):
        return [UNKNOWN] * len(node.outputs)
    inputs = [known.get(name, UNKNOWN) for name in node.inputs]
    if problem := rank_problem(node, inputs):
        raise InvalidNodeError(node, problem)
    try:
        derived = onnx.shape_inference.infer_node_outputs(
            schema,
            node_proto(node),
            {name: type_proto(entry) for name, entry in known.items()},
            {name: constant.to_proto(name) for name, constant in data.items()},
            opset_imports=opset_ids(opsets),
        )
    except (
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
        ValueError,
        RuntimeError,
        TypeError,
        IndexError,
    ) as error:
        reason = re.sub(r"\[\w+Error\]|==> Context.*", "", " ".join(str(error).split()))
        raise InvalidNodeError(node, reason.strip()) from error
    outputs = [freeze_type(derived[name]) if name in derived else UNKNOWN for name in node.outputs]
    if problem := shape_problem(node, inputs, outputs):
        raise InvalidNodeError(node, problem)
    if has(node, Trait.POOL) and node.attrs.get("ceil_mode"):
        return [_pooled_as_runtimes_do(node, known[node.inputs[0]], each) for each in outputs]
    return outputs


def _pooled_as_runtimes_do(node: FrozenNode, image: TensorType, result: TensorType) -> TensorType:
    sizes = TensorType(shape=image.shape and image.shape[2:]).static_shape
    if not sizes or not result.shape:
        return result
    return result._replace(shape=(*result.shape[:2], *Window.of(node.attrs, sizes).counts(sizes)))
