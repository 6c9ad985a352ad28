"""Ranges through elementwise ops."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from leeboard.graph.dtypes import Array, dtype_name, is_float
from leeboard.ops.catalogue import has
from leeboard.ops.finn.elementwise import BinaryOp
from leeboard.ops.finn.retired import ChannelwiseOp
from leeboard.ops.ranges.interval import UNBOUNDED, Range, Reach, between, exactly, is_whole
from leeboard.ops.ranges.site import Site, transfer
from leeboard.ops.runtime import run_standard
from leeboard.ops.traits import Trait

_OPSET = 16
_LARGEST_ASYMPTOTE = 64
_TRUTH = between(0, 1, whole=True)
_PREDICATES = ("And", "Or", "Xor", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
_ROUNDERS = {"Floor": np.floor, "Ceil": np.ceil, "Round": np.rint, "Sign": np.sign}
# Monotone where they are defined, which the catalogue's trait does not allow for.
_RISING_ABOVE_ZERO: dict[str, Callable[[Array], Array]] = {"Log": np.log, "Sqrt": np.sqrt}


def joint_reach(left: Range, right: Range, independent: bool) -> Reach:
    """Whether the bounds of two operands are reached by the same element at the same time."""
    if not (independent or left.is_exact or right.is_exact):
        return Reach.BOUND
    weak, strong = sorted((left, right), key=lambda operand: operand.reach)
    if weak.reach != Reach.SOME:
        return weak.reach
    covered = np.broadcast_shapes(weak.low.shape, strong.low.shape) == weak.low.shape
    return Reach.SOME if strong.reach > Reach.SOME and covered else Reach.BOUND


def add(left: Range, right: Range, independent: bool = True) -> Range:
    finer = (right.step > 0) & ((right.step < left.step) | (left.step == 0))
    step = np.where(finer, right.step, left.step)
    reach = joint_reach(left, right, independent)
    return between(
        left.low + right.low, left.high + right.high, left.whole & right.whole, reach, step
    )


def negate(data: Range) -> Range:
    return between(-data.high, -data.low, data.whole, data.reach, data.step)


def multiply(left: Range, right: Range, independent: bool = True) -> Range:
    products = [a * b for a in (left.low, left.high) for b in (right.low, right.high)]
    corners = [np.where(np.isnan(product), 0, product) for product in products]  # 0 * inf
    first, second = (np.where(each.low == each.high, each.low, each.step) for each in (left, right))
    low, high = reduce(np.minimum, corners), reduce(np.maximum, corners)
    reach = joint_reach(left, right, independent)
    return between(low, high, left.whole and right.whole, reach, first * second)


def divide(left: Range, right: Range, independent: bool = True) -> Range:
    if ((right.low <= 0) & (right.high >= 0)).any():
        return UNBOUNDED
    low, high = 1 / right.high, 1 / right.low
    return multiply(
        left, between(low, high, right.is_exact and is_whole(low), right.reach), independent
    )


def rising(data: Range, function: Callable[[Array], Array], whole: bool = False) -> Range:
    """Through a function that never falls."""
    return between(function(data.low), function(data.high), whole, data.reach)


def _extreme(left: Range, right: Range, independent: bool, pick: np.ufunc) -> Range:
    low, high = pick(left.low, right.low), pick(left.high, right.high)
    kept = (low == left.low) & (high == left.high) & right.is_exact
    reach = joint_reach(left, right, independent)
    return between(low, high, left.whole and right.whole, reach, np.where(kept, left.step, 0))


def _absolute(data: Range) -> Range:
    crosses = bool(((data.low < 0) & (data.high > 0)).any())
    low = np.maximum(np.maximum(data.low, -data.high), 0)
    high = np.maximum(-data.low, data.high)
    # That 0 lies between the bounds does not show that it is reached.
    return between(low, high, data.whole, Reach.BOUND if crosses else data.reach)


_BINARY: dict[str, Callable[[Range, Range, bool], Range]] = {
    "Add": add,
    "Sum": add,
    "Sub": lambda left, right, independent: add(left, negate(right), independent),
    "AbsDiff": lambda left, right, independent: _absolute(add(left, negate(right), independent)),
    "Mul": multiply,
    "Div": divide,
    "Max": lambda left, right, independent: _extreme(left, right, independent, np.maximum),
    "Min": lambda left, right, independent: _extreme(left, right, independent, np.minimum),
}


def _combine(site: Site, function: str, operands: list[Range]) -> Range:
    result = reduce(lambda a, b: _BINARY[function](a, b, site.independent), operands)
    shapes = {each.type.shape for each, known in zip(site.operands, operands) if not known.is_exact}
    # An element that is broadcast ties together all the results that it feeds.
    return result if shapes <= {site.outputs[0].shape} else result.at_most(Reach.EACH)


@transfer(*_BINARY.keys() - {"AbsDiff"})
def _arithmetic(site: Site) -> Range:
    result = _combine(site, site.node.op_type, [operand.range for operand in site.operands])
    dtype = site.outputs[0].dtype
    if site.node.op_type == "Div" and not is_float(dtype):
        return rising(result, np.trunc, True).at_most(Reach.BOUND) if dtype else UNBOUNDED
    return result


@transfer(BinaryOp)
def _hardware(site: Site, op: BinaryOp) -> Range:
    operands = [operand.range for operand in site.operands[:2]]
    if isinstance(op, ChannelwiseOp):
        operands = [operands[0], operands[1].moved(np.ravel)]
    if op.function in _BINARY and op.function != "Div":
        return _combine(site, op.function, operands)
    return _TRUTH if op.function in _PREDICATES else UNBOUNDED


@transfer(*_PREDICATES, "Not", "IsNaN", "IsInf")
def _predicate(site: Site) -> Range:
    return _TRUTH


@transfer("Neg")
def _neg(site: Site) -> Range:
    return negate(site.data)


@transfer("Abs")
def _abs(site: Site) -> Range:
    return _absolute(site.data)


@transfer(*_ROUNDERS)
def _round(site: Site) -> Range:
    return rising(site.data, _ROUNDERS[site.node.op_type], whole=True)


@transfer(*_RISING_ABOVE_ZERO)
def _partial(site: Site) -> Range:
    return rising(site.data, _RISING_ABOVE_ZERO[site.node.op_type])


@transfer("Softmax")
def _softmax(site: Site) -> Range:
    return between(0, 1)


@transfer("Relu")
def _relu(site: Site) -> Range:
    return _BINARY["Max"](site.data, exactly(np.zeros(())), True)


@transfer("Clip")
def _clip(site: Site) -> Range:
    result = site.data
    for slot, name, function in ((1, "min", "Max"), (2, "max", "Min")):
        if limit := site.optional(slot):
            result = _BINARY[function](result, limit.range, site.independent)
        elif name in site.node.attrs:
            result = _BINARY[function](result, exactly(np.array(site.attr(name, 0))), True)
    return result


@transfer("Cast")
def _cast(site: Site) -> Range:
    target = dtype_name(site.attr("to", 0)) or ""
    if target == "bool":
        return _TRUTH
    if target in ("float32", "float64") or (target == "float16" and site.data.whole):
        return site.data
    if not target.startswith(("int", "uint")):
        return UNBOUNDED
    return site.data if site.data.whole else rising(site.data, np.trunc, whole=True)


@transfer("BatchNormalization")
def _batch_norm(site: Site) -> Range:
    if site.attr("training_mode", 0):
        return UNBOUNDED
    shape = (-1, *[1] * (site.operands[0].rank - 2))
    gain, bias, mean, variance = (each.values.reshape(shape) for each in site.operands[1:5])
    scale = gain / np.sqrt(variance.astype(np.float64) + site.attr("epsilon", 1e-5))
    return add(multiply(site.data, exactly(scale)), exactly(bias - mean * scale))


def monotone(site: Site) -> Range:
    """Through a standard monotone op that has no rule of its own, by running it on both bounds."""
    node, data = site.node, site.data
    constants = [operand.values.astype(np.float32) for operand in site.operands[1:]]
    slopes = (*constants, *node.attrs.values()) if has(node, Trait.SLOPED) else ()
    if any(np.any(np.asarray(slope) < 0) for slope in slopes):
        return UNBOUNDED
    shape = np.broadcast_shapes(data.low.shape, *(each.shape for each in constants))
    ends = np.stack([np.broadcast_to(end, shape) for end in (data.low, data.high)])
    largest = np.finfo(np.float32).max
    given = [ends.clip(-largest, largest).astype(np.float32), *constants]
    names = tuple(f"operand{slot}" for slot in range(len(given)))
    bare = node._replace(inputs=names, outputs=("result",))
    (results,) = run_standard(bare, dict(zip(names, given)), {"": _OPSET})
    # A function that still grows at the largest float has no bound there.
    unbounded = (np.abs(ends) > largest) & (np.abs(results) > _LARGEST_ASYMPTOTE)
    results = np.where(unbounded, np.copysign(np.inf, results), results)
    return between(results.min(axis=0), results.max(axis=0), False, data.reach)
