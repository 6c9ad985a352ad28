"""The ops of ONNX and onnxruntime on integer codes, each with a scale and a zero point."""

import numpy as np

from leeboard.graph.dtypes import Array, dtype_of
from leeboard.invariants.proof.blocks import Tensor, UnreadError
from leeboard.invariants.proof.reader import Operand, Site, reads
from leeboard.invariants.proof.readings.elementwise import binary, leaky, smooth
from leeboard.invariants.proof.readings.products import convolution, multiplied, with_bias
from leeboard.invariants.proof.readings.quantisers import along, dequantised, quantised
from leeboard.invariants.proof.readings.reductions import rows_of
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait


@reads("MatMulInteger", "ConvInteger")
def _integer_product(site: Site) -> Tensor:
    one = np.ones(())
    data = site.as_tensor(_real(site, site.tensor(), one, site.constant(2, 0)))
    return _product(site, data, site.constant(1), one, site.constant(3, 0))


@reads("QLinearMatMul", "QLinearConv")
def _quantised_product(site: Site) -> Tensor:
    result = _product(site, _tensor(site, 0), *map(site.constant, (3, 4, 5)))
    if site.optional(8) is not None:
        result = with_bias(site, result, _bias(site, 8))
    return _codes(site, result, 6)


@reads("com.microsoft.QGemm")
def _gemm(site: Site) -> Tensor:
    data, weights, attrs = _tensor(site, 0), site.constant(3), site.attrs
    data = data.transpose(1, 0) if attrs.get("transA") else data
    weights = weights.T if attrs.get("transB") else weights
    result = _product(site, data, weights, site.constant(4), site.constant(5))
    if site.optional(6) is not None:
        result = binary(site, "Add", result, _bias(site, 6))
    result = site.build.affine(result, attrs.get("alpha", 1.0))
    return result if site.optional(7) is None else _codes(site, result, 7)


@reads("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def _binary(site: Site) -> Tensor:
    name = site.node.op_type.removeprefix("QLinear")
    return _codes(site, binary(site, name, _operand(site, 0), _operand(site, 3)), 6)


@reads("com.microsoft.QLinearSigmoid")
def _sigmoid(site: Site) -> Tensor:
    return _codes(site, smooth(site, _tensor(site, 0), "Sigmoid", None), 3)


@reads("com.microsoft.QLinearLeakyRelu")
def _leaky(site: Site) -> Tensor:
    return _codes(
        site, leaky(site, _tensor(site, 0), np.array(site.attrs.get("alpha", 0.01), np.float32)), 3
    )


@reads("com.microsoft.QLinearGlobalAveragePool")
def _average(site: Site) -> Tensor:
    data, is_last = _tensor(site, 0), site.attrs.get("channels_last", 0)
    axes = list(range(2 - is_last, data.ids.ndim - is_last))
    rows = rows_of(data, axes)
    means = site.build.affine(site.build.total(rows), 1 / rows.ids.shape[-1])
    kept = (1 if axis in axes else size for axis, size in enumerate(data.ids.shape))
    return _codes(site, means.reshape(*kept), 3)


@reads("com.microsoft.QLinearConcat")
def _concat(site: Site) -> Tensor:
    parts = [_tensor(site, place) for place in range(2, len(site.operands), 3)]
    ids = np.concatenate([each.ids for each in parts], site.attrs["axis"])
    blocks = tuple(dict.fromkeys(block for each in parts for block in each.blocks))
    return _codes(site, Tensor(ids, blocks), 0)


def _real(site: Site, codes: Operand, scale: Array, zero: Array) -> Operand:
    if scale.size > 1 or zero.size > 1:
        raise UnreadError("has several scales for one of its inputs")
    return dequantised(site, codes, scale.reshape(()), zero.reshape(()))


def _operand(site: Site, place: int) -> Operand:
    """The real values of the input at `place`, whose scale and zero point follow it."""
    given = site.optional(place)
    codes = given if isinstance(given, Tensor) else site.constant(place)
    return _real(site, codes, site.constant(place + 1), site.constant(place + 2, 0))


def _tensor(site: Site, place: int) -> Tensor:
    return site.as_tensor(_operand(site, place))


def _codes(site: Site, result: Tensor, place: int) -> Tensor:
    """The result as codes, by the scale at `place` and the zero point after it."""
    scale, zero = site.constant(place), site.constant(place + 1)
    return quantised(site, result, scale.reshape(()), zero.reshape(()), dtype_of(zero))


def _product(site: Site, data: Tensor, codes: Array, scale: Array, zero: Array) -> Tensor:
    is_conv = has(site.node, Trait.CHANNELS_FIRST)
    scale, zero = (along(each, 0 if is_conv else -1, codes.ndim) for each in (scale, zero))
    weights = np.asarray(dequantised(site, codes, scale, zero))
    return convolution(site, data, weights) if is_conv else multiplied(site, data, weights)


def _bias(site: Site, place: int) -> Array:
    """Its codes are in steps of the input's scale times the weights'."""
    return np.asarray(site.constant(place) * (site.constant(1).astype(float) * site.constant(4)))
