"""Arithmetic, activations and comparisons."""

from functools import reduce

import numpy as np

from leeboard.graph.dtypes import Array, dtype_name, is_float
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.proof.blocks import Tensor, UnreadError
from leeboard.invariants.proof.functions import LARGEST, Smooth
from leeboard.invariants.proof.reader import Operand, Site, reads
from leeboard.ops.catalogue import has, kind
from leeboard.ops.finn.elementwise import BinaryOp
from leeboard.ops.finn.retired import ChannelwiseOp
from leeboard.ops.traits import Trait

# Where an activation that is not monotone has its one minimum. Each is flat there.
_TURNS = {"Gelu": -0.7518, "HardSwish": -1.5, "Mish": -1.1924, "Swish": -1.2785}
_ROUNDINGS = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint}
_MIRRORED = {"Less": "Greater", "LessOrEqual": "GreaterOrEqual"}


def binary(site: Site, name: str, left: Operand, right: Operand) -> Tensor:
    """One of ONNX's binary ops, of which at least one operand is computed."""
    build = site.build
    if name in _MIRRORED:
        return binary(site, _MIRRORED[name], right, left)
    if name == "Sub":
        return binary(site, "Add", left, _negated(site, right))
    if name == "Min":
        return build.affine(binary(site, "Max", _negated(site, left), _negated(site, right)), -1.0)
    if name == "Div":
        inverse = (
            smooth(site, right, "Reciprocal") if isinstance(right, Tensor) else 1 / _real(right)
        )
        return binary(site, "Mul", left, inverse)
    if name == "AbsDiff":
        return _absolute(site, binary(site, "Sub", left, right))
    if name == "Greater":
        return build.affine(binary(site, "GreaterOrEqual", right, left), -1.0, 1.0)
    if name == "GreaterOrEqual":
        if isinstance(left, Tensor) and not isinstance(right, Tensor) and right.size == 1:
            return build.count(left, right.reshape(1, 1))
        return build.count(binary(site, "Sub", left, right), np.zeros((1, 1)))
    if name not in ("Add", "Mul", "Max"):
        raise UnreadError("is an op that the prover does not model")
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        return {"Add": build.sum, "Mul": build.product, "Max": build.larger}[name](left, right)
    data, constant = (left, right) if isinstance(left, Tensor) else (right, left)
    data, constant = site.as_tensor(data), _real(constant)
    if name == "Add":
        constant = np.asarray(_saturated(constant))
    if name == "Max":
        return build.clamp(data, constant, LARGEST)
    return build.affine(data, *((1.0, constant) if name == "Add" else (constant, 0.0)))


def leaky(site: Site, data: Tensor, slope: Array) -> Tensor:
    below = site.build.affine(site.build.clamp(data, -LARGEST, 0.0), _real(slope))
    return site.build.sum(site.build.clamp(data, 0.0, LARGEST), below)


def smooth(
    site: Site,
    data: Tensor,
    op_type: str,
    turn: float | None = np.nan,
    operand: Array | None = None,
) -> Tensor:
    """A standard op that the prover has no formula for. It may be the node's own."""
    attrs = site.attrs if op_type == site.node.op_type else {}
    node = FrozenNode(op_type, ("x",) if operand is None else ("x", "operand"), ("y",), attrs)
    opsets = {"": max(site.opsets.get("", 0), 13)}
    constants = [np.zeros(()) if operand is None else _real(operand)]
    return site.build.mapped(
        data, constants, lambda x, own: Smooth(x, node, opsets, own, turn), lambda *_: 0.0
    )


@reads("Add", "Sub", "Max", "Min", "Greater", "GreaterOrEqual", *_MIRRORED)
def arithmetic(site: Site) -> Tensor:
    if site.attrs.get("broadcast"):
        raise UnreadError("broadcasts as before opset 7")
    return _folded(site, kind(site.node))


@reads("Sum", "Mean")
def _sum(site: Site) -> Tensor:
    count = len(site.operands) if kind(site.node) == "Mean" else 1
    return site.build.affine(_folded(site, "Add"), 1 / count)


@reads(BinaryOp)
def _layer(site: Site) -> Tensor:
    left, right = (each for each in site.operands if each is not None)
    right = right.reshape(-1) if isinstance(site.op, ChannelwiseOp) else right
    return binary(site, site.op.function, left, right)


@reads("Neg")
def _neg(site: Site) -> Tensor:
    return site.build.affine(site.tensor(), -1.0)


@reads("Relu")
def _relu(site: Site) -> Tensor:
    return site.build.clamp(site.tensor(), 0.0, LARGEST)


@reads("Clip")
def _clip(site: Site) -> Tensor:
    least = site.constant(1, site.attrs.get("min", -LARGEST))
    return site.build.clamp(site.tensor(), least, site.constant(2, site.attrs.get("max", LARGEST)))


@reads("Abs")
def _abs(site: Site) -> Tensor:
    return _absolute(site, site.tensor())


@reads("LeakyRelu", "PRelu")
def _leaky(site: Site) -> Tensor:
    return leaky(site, site.tensor(), site.constant(1, np.float32(site.attrs.get("alpha", 0.01))))


@reads("HardSigmoid")
def _hard_sigmoid(site: Site) -> Tensor:
    alpha, beta = (
        np.array(site.attrs.get(*each), np.float32) for each in (("alpha", 0.2), ("beta", 0.5))
    )
    return site.build.clamp(site.build.affine(site.tensor(), alpha, beta, 2), 0.0, 1.0)


@reads("ThresholdedRelu")
def _thresholded(site: Site) -> Tensor:
    above = binary(site, "Greater", site.tensor(), np.array(site.attrs.get("alpha", 1), np.float32))
    return site.build.product(site.tensor(), above)


@reads(*_ROUNDINGS)
def _round(site: Site) -> Tensor:
    return site.build.round(site.tensor(), _ROUNDINGS[kind(site.node)])


@reads("Sign")
def _sign(site: Site) -> Tensor:
    edges = np.array([[0, np.finfo(np.float64).tiny]])
    return site.build.affine(site.build.count(site.tensor(), edges), 1.0, -1.0)


@reads("Cast")
def _cast(site: Site) -> Tensor:
    build, data, dtype = site.build, site.tensor(), dtype_name(site.attrs["to"])
    if dtype == "bool":
        return binary(site, "Greater", _absolute(site, data), np.zeros(()))
    if dtype == "string":
        raise UnreadError("makes text")
    return data if is_float(dtype) else build.round(data, np.trunc)


@reads("Where")
def _where(site: Site) -> Tensor:
    condition, chosen, other = (each for each in site.operands if each is not None)
    if not isinstance(condition, Tensor):
        sides = (_saturated(each) for each in (chosen, other))
        return site.build.chosen(condition, *map(site.as_tensor, sides))
    unless = site.build.affine(condition, -1.0, 1.0)
    return binary(
        site,
        "Add",
        *(binary(site, "Mul", *each) for each in ((condition, chosen), (unless, other))),
    )


@reads("Pow")
def _power(site: Site) -> Tensor:
    exponent = site.constant(1)
    is_whole = bool(np.all((exponent >= 1) & (exponent % 1 == 0)))
    return smooth(site, site.tensor(), "Pow", 0.0 if is_whole else np.nan, exponent)


@reads("BatchNormalization", "BatchNormalizationNHWC")
def _batch_norm(site: Site) -> Tensor:
    if site.attrs.get("training_mode"):
        raise UnreadError("is in training mode")
    data = site.tensor()
    trailing = 0 if has(site.node, Trait.CHANNELS_LAST) else data.ids.ndim - 2
    gamma, beta, mean, variance = (
        _real(site.constant(place)).reshape(-1, *[1] * trailing) for place in range(1, 5)
    )
    scale = gamma / np.sqrt(variance + np.float32(site.attrs.get("epsilon", 1e-5)))
    return site.build.affine(site.build.affine(data, 1.0, -mean), scale, beta, 3)


@reads("Dropout", "DebugMarker")
def _same(site: Site) -> Tensor:
    return site.tensor()


@reads(Trait.MONOTONE | Trait.BENDS_BACK | Trait.PARTIAL)
def _activation(site: Site) -> Tensor:
    node = site.node
    if site.op or len(node.inputs) != 1:
        raise UnreadError("is an op that the prover does not model")
    if has(node, Trait.MONOTONE):
        rises = all(np.all(np.asarray(each) >= 0) for each in site.attrs.values())
        return smooth(site, site.tensor(), node.op_type, None if rises else np.nan)
    turn = np.nan if "alpha" in site.attrs else _TURNS.get(node.op_type, np.nan)
    return smooth(site, site.tensor(), node.op_type, turn)


def _folded(site: Site, name: str) -> Tensor:
    operands = [each for each in site.operands if each is not None]
    if not any(isinstance(each, Tensor) for each in operands[:2]):
        operands.sort(key=lambda each: not isinstance(each, Tensor))
    return site.as_tensor(reduce(lambda left, right: binary(site, name, left, right), operands))


def _absolute(site: Site, data: Tensor) -> Tensor:
    return site.build.larger(data, site.build.affine(data, -1.0))


def _negated(site: Site, operand: Operand) -> Operand:
    return site.build.affine(operand, -1.0) if isinstance(operand, Tensor) else -_real(operand)


def _saturated(operand: Operand) -> Operand:
    """An attention mask is often minus infinity, for which the least float does as well."""
    return operand if isinstance(operand, Tensor) else np.maximum(_real(operand), -LARGEST)


def _real(constant: Operand) -> Array:
    return np.asarray(constant, np.float64)
