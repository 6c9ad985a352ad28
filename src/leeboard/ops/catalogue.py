"""What each op is: its one name, and its traits. Other code asks here, and lists no op names.

A standard op is one entry below. A custom op gives its names and its traits in its class.
"""

from functools import cache
from typing import Protocol

from leeboard.ops.registry import (
    HARDWARE_DOMAIN,
    OWN_HARDWARE_DOMAIN,
    base_op_type,
    custom_ops,
    op_class,
)
from leeboard.ops.traits import Trait as T


class Node(Protocol):
    """A node in any form: frozen, onnx-ir's or protobuf's."""

    @property
    def op_type(self) -> str: ...

    @property
    def domain(self) -> str: ...


_RISING = T.MONOTONE | T.ELEMENTWISE
_REORDERS = T.REORDERS | T.MOVES | T.SELECTS | T.EXACT
_FIRST = T.CHANNELS_FIRST
_ENTRIES = {
    "Add": _RISING | T.ARITHMETIC | T.SUM | T.EITHER_SIDE,
    "Sub": _RISING | T.ARITHMETIC | T.SUM | T.EITHER_SIDE,
    "Mul": _RISING | T.ARITHMETIC | T.EITHER_SIDE,
    "Div": _RISING | T.ARITHMETIC,
    "Sum Mean": T.ELEMENTWISE | T.SUM,
    "Max Min": _RISING | T.EXACT | T.COMPARES | T.EITHER_SIDE,
    "Neg Relu": _RISING | T.EXACT,
    "Clip": _RISING | T.EXACT | T.COMPARES,
    "Cast": _RISING,
    "Floor Ceil Round Sign": _RISING | T.STEPPED,
    "Sigmoid HardSigmoid Tanh Softplus Softsign Erf Atan Exp Sinh Asinh": _RISING,
    "LeakyRelu PRelu Elu Selu Celu ThresholdedRelu": _RISING | T.SLOPED,
    "Gelu HardSwish Mish Swish": T.ELEMENTWISE | T.BENDS_BACK,
    "Abs": T.ELEMENTWISE | T.BENDS_BACK | T.EXACT,
    "Sqrt Log Pow Reciprocal": T.ELEMENTWISE | T.PARTIAL,
    "Where": T.ELEMENTWISE | T.EXACT,
    "Greater GreaterOrEqual Less LessOrEqual": T.ELEMENTWISE | T.COMPARES | T.STEPPED,
    "Equal": T.ELEMENTWISE | T.COMPARES,
    "QuantizeLinear": T.ELEMENTWISE | T.QUANTISER | T.STEPPED,
    "DequantizeLinear": T.ELEMENTWISE | T.QUANTISER,
    "DynamicQuantizeLinear": T.QUANTISER | T.STEPPED,
    "Identity": _RISING | _REORDERS | T.COPIES,
    "Dropout": T.ELEMENTWISE | T.EXACT,
    "Reshape Flatten Squeeze Unsqueeze": _REORDERS | T.RESHAPES,
    "Transpose": _REORDERS,
    "Split Slice": T.MOVES | T.SELECTS | T.EXACT,
    "DepthToSpace SpaceToDepth": T.MOVES | T.SELECTS | T.EXACT | _FIRST,
    "Gather Expand Tile": T.SELECTS | T.EXACT,
    "Concat Constant": T.EXACT,
    "Pad": T.PADS | T.EXACT,
    "Resize Upsample": T.RESIZES,
    "MaxPool": T.POOL | T.MAXIMUM | T.EXACT | _FIRST,
    "GlobalMaxPool": T.MAXIMUM | T.EXACT | _FIRST,
    "ReduceMax": T.MAXIMUM | T.EXACT,
    "AveragePool": T.POOL | T.TOTALS | _FIRST,
    "LpPool": T.POOL | _FIRST,
    "GlobalAveragePool": T.TOTALS | _FIRST,
    "ReduceSum ReduceMean": T.TOTALS,
    "MatMul Gemm MatMulInteger QLinearMatMul": T.PRODUCT,
    "Conv ConvTranspose ConvInteger QLinearConv": T.PRODUCT | _FIRST,
    "BatchNormalization InstanceNormalization LRN": T.NORMALISES | _FIRST,
    "LayerNormalization RMSNormalization": T.NORMALISES,
    "Softmax LogSoftmax": T.NORMALISES | T.SOFTMAX,
    "TopK": T.RANKS | T.EXACT,
    "ArgMax ArgMin": T.RANKS,
    "Shape Size": T.READS_SHAPE,
    "If Loop Scan": T.CONTROL_FLOW,
    "RandomNormal RandomUniform RandomNormalLike RandomUniformLike": T.RANDOM,
    "Bernoulli Multinomial": T.RANDOM,
}
_STANDARD = {name: traits for names, traits in _ENTRIES.items() for name in names.split()}


def kind(node: Node | None) -> str:
    """The op's one name, whatever its variant, domain or age; empty for no node.

    An unknown op of another domain has that domain in its name, so that it matches no other.
    """
    return "" if node is None else _entry(node.domain, node.op_type)[0]


def has(node: Node | None, traits: T) -> bool:
    """Whether the node's op has any of these traits."""
    return node is not None and _entry(node.domain, node.op_type)[1] & traits.value != 0


def kinds_with(traits: T) -> tuple[str, ...]:
    """The name of every op that has any of these traits."""
    known = {**_STANDARD, **{name: op.traits_of(name) for name, op in custom_ops().items()}}
    return tuple(name for name, found in known.items() if found & traits)


def is_hardware(node: Node | None) -> bool:
    """Whether the node is one of FINN's layers, or of ours."""
    return node is not None and node.domain.startswith((HARDWARE_DOMAIN, OWN_HARDWARE_DOMAIN))


def is_contrib_quantiser(domain: str, op_type: str) -> bool:
    """Whether it is onnxruntime's copy of an op of opset 21, for 4 and 16 bits in older opsets."""
    return domain == "com.microsoft" and op_type in ("QuantizeLinear", "DequantizeLinear")


@cache
def _entry(domain: str, op_type: str) -> tuple[str, int]:
    if domain in ("", "ai.onnx") or is_contrib_quantiser(domain, op_type):
        return op_type, _STANDARD.get(op_type, T(0)).value
    if (op := op_class(domain, op_type)) is None:
        return f"{domain}.{base_op_type(op_type)}", 0
    name = op.kind_of(base_op_type(op_type))
    return name, op.traits_of(name).value
