"""Valid nodes that onnxruntime refuses, computes inexactly or dies on, restated for it."""

from collections.abc import Callable, Mapping

import numpy as np

from leeboard.graph.dtypes import (
    Array,
    dtype_code,
    dtype_name,
    dtype_of,
    integer_limits_of,
    numpy_dtype,
)
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import has
from leeboard.ops.convolution import conv_float64
from leeboard.ops.traits import Trait
from leeboard.ops.windows import runtimes_disagree, with_explicit_pads

RunNode = Callable[[FrozenNode, Mapping[str, Array]], list[Array]]

# These cannot pass between numpy and onnxruntime.
SUB_BYTE = ("int2", "uint2", "int4", "uint4")
# The places of the weights and of their zero point among the inputs of an integer product.
_WEIGHTS = {
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
    "QGemm": (3, 5),
    "ConvInteger": (1, 3),
    "MatMulInteger": (1, 3),
}


def run_restated(node: FrozenNode, values: Mapping[str, Array], run: RunNode) -> list[Array]:
    """The node's outputs; `run` is onnxruntime."""
    given = [values.get(name) for name in node.inputs]
    arrays = [each for each in given if isinstance(each, np.ndarray)]
    if not arrays or arrays[0] is not given[0]:
        return run(node, values)
    data, is_conv = arrays[0], node.op_type == "Conv" and len(arrays) > 1
    if is_conv and data.dtype == np.float64 and not node.domain:
        return [conv_float64(node, *arrays)]
    if (is_conv or has(node, Trait.POOL)) and node.attrs.get("auto_pad", "").startswith("SAME"):
        if not runtimes_disagree(node, data.shape[2:]):
            node = with_explicit_pads(node, data.shape[2:], arrays[1].shape[2:] if is_conv else ())
    elif node.op_type in _WEIGHTS and data.dtype == np.uint8:
        node, values = _with_unsigned_weights(node, values)
    elif _is_float16_extreme(node, arrays):
        wide = {name: values[name].astype(np.float32) for name in node.reads}
        return [result.astype(np.float16) for result in run(node, wide)]
    elif narrow := _sub_byte_type(node, arrays):
        return _run_in_bytes(node, values, run, narrow)
    return run(node, values)


def _with_unsigned_weights(
    node: FrozenNode, values: Mapping[str, Array]
) -> tuple[FrozenNode, Mapping[str, Array]]:
    """On x86 without VNNI, uint8 times int8 saturates at 16 bits; uint8 times uint8 does not."""
    inputs = [*node.inputs, *[""] * (_WEIGHTS[node.op_type][1] + 1 - len(node.inputs))]
    arrays = {name: values[name] for name in node.reads}
    if arrays[inputs[_WEIGHTS[node.op_type][0]]].dtype != np.int8:
        return node, values
    for place in _WEIGHTS[node.op_type]:
        signed = arrays.get(inputs[place], np.zeros((), np.int8))
        inputs[place] = f"{node.outputs[0]} unsigned {place}"
        arrays[inputs[place]] = np.asarray(signed.astype(np.int16) + 128, np.uint8)
    return node._replace(inputs=tuple(inputs)), arrays


def _is_float16_extreme(node: FrozenNode, arrays: list[Array]) -> bool:
    """onnxruntime 1.18 corrupts its heap where a Min or a Max of float16 broadcasts."""
    is_half = len(arrays) == len(node.inputs) and all(each.dtype == np.float16 for each in arrays)
    return is_half and has(node, Trait.COMPARES) and has(node, Trait.EITHER_SIDE)


def _sub_byte_type(node: FrozenNode, arrays: list[Array]) -> str | None:
    """The type of fewer than 8 bits that a node reads, or that a QuantizeLinear is to make."""
    asked = node.op_type == "QuantizeLinear" and dtype_name(node.attrs.get("output_dtype", 0))
    found = (dtype_of(each) for each in arrays if each.dtype.itemsize == 1)
    return next((name for name in (asked, *found) if name and name in SUB_BYTE), None)


def _run_in_bytes(
    node: FrozenNode, values: Mapping[str, Array], run: RunNode, narrow: str
) -> list[Array]:
    """Run on int8 or uint8. ONNX only moves, casts and (de)quantises the narrower types."""
    byte = np.dtype(np.uint8 if narrow.startswith("u") else np.int8)
    arrays = {
        name: values[name].astype(byte) if dtype_of(values[name]) == narrow else values[name]
        for name in node.reads
    }
    if node.attrs.get("output_dtype") and node.op_type == "QuantizeLinear":
        node = node._replace(attrs={**node.attrs, "output_dtype": dtype_code(byte.name)})
    keeps_type = not node.op_type.startswith("Cast")
    return [
        np.clip(result, *integer_limits_of(narrow)).astype(numpy_dtype(narrow))
        if keeps_type and result.dtype == byte
        else result
        for result in run(node, arrays)
    ]
