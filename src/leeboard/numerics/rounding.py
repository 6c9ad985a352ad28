"""The reach of rounding: how far it can have moved each tensor of one run, element by element.

A bound starts at zero wherever both graphs are known to hold the same values, and stays exactly
zero for as long as the arithmetic is exact. It covers this graph's order of operations and any
other. Errors of separate roundings add as squares, or a deep network's bound would pass its values.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.traversal import reachable
from leeboard.numerics.arrays import common_grid, has_few_digits, is_real, is_whole, rms
from leeboard.numerics.executor import Executor, Values
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.qonnx.quantisers import Quantiser
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait

# What one op may cost, in epsilons of its type: its own rounding, that of its counterpart, and
# those of the constants that were folded into that. In float32 it makes 2**-21.
ROUNDINGS = 4
FLOAT32_EPSILON = 2.0**-23
_PROBES = 4
_ZERO = np.zeros(())
_CANNOT_RUN = (InvalidNodeError, UnsupportedOpError)


class RoundingBounds:
    """The bounds of the run whose tensors are `values`, computed as they are asked for.

    `shared` names the tensors in which the other graph agrees with this one. Each op rounds with
    the epsilon of its type, kept within `epsilons`. `estimated` gives, for each tensor behind an op
    that has no rule, that op.
    """

    def __init__(
        self,
        executor: Executor,
        values: Values,
        shared: Iterable[str] = (),
        epsilons: tuple[float, float] = (FLOAT32_EPSILON, 1.0),
    ) -> None:
        self.executor, self.values, self._epsilons = executor, values, epsilons
        self.estimated: dict[str, FrozenNode] = {}
        self._shared = set(shared)
        self._places = {name: at for at, node in enumerate(executor.nodes) for name in node.outputs}
        self._bounds: dict[str, Array] = {"": _ZERO}

    def __getitem__(self, name: str) -> Array:
        """The bound for each element of a tensor, in an array that broadcasts to it."""
        if self._is_pending(name):
            for at in sorted({self._places[each] for each in reachable([name], self._sources)}):
                with np.errstate(all="ignore"):
                    self._visit(self.executor.nodes[at])
        return self._bounds.get(name, _ZERO)

    def share(self, name: str) -> None:
        """Note that the other graph agrees in this tensor, so that bounds start anew from it."""
        self._shared.add(name)
        self._bounds.pop(name, None)
        self.estimated.pop(name, None)

    def epsilon(self, name: str) -> float:
        finest, coarsest = self._epsilons
        value = self.values[name]
        own = float(np.finfo(value.dtype).eps) if is_real(value) else FLOAT32_EPSILON
        return min(max(own, finest), coarsest)

    def is_too_coarse(self, name: str) -> bool:
        """Whether a float tensor's type rounds by more than is excused."""
        return bool(np.finfo(self.values[name].dtype).eps > self._epsilons[1])

    def extremes(self, name: str, extra: Array = _ZERO) -> tuple[Array, Array]:
        """The least and greatest that each element could be, in the tensor's own type."""
        value, bound = self.values[name], self[name] + extra
        if not is_real(value) or not np.any(bound):
            return value, value
        with np.errstate(all="ignore"):
            low, high = (np.asarray(value + side * bound, value.dtype) for side in (-1, 1))
            if not self.is_too_coarse(name):
                far = value.dtype.type(np.inf)
                low, high = np.nextafter(low, -far), np.nextafter(high, far)
        return np.where(bound > 0, low, value), np.where(bound > 0, high, value)

    def _is_pending(self, name: str) -> bool:
        return name in self._places and name in self.values and name not in self._bounds

    def _sources(self, name: str) -> Iterable[str]:
        if name in self._shared or _is_discrete(self.values[name]):
            return ()
        return filter(self._is_pending, self.executor.nodes[self._places[name]].reads)

    def _visit(self, node: FrozenNode) -> None:
        for name in filter(self._is_pending, node.outputs):
            self._bounds[name] = _ZERO
            value = self.values[name]
            if _is_discrete(value) or (name in self._shared and not is_real(value)):
                continue
            if name in self._shared:
                is_scaled = has(node, Trait.QUANTISER)
                bound = _own_rounding(_Site(self, node, name)) if is_scaled else _ZERO
            else:
                for read in self.estimated.keys() & node.reads:
                    self.estimated[name] = self.estimated[read]
                bound = _bound(_Site(self, node, name))
            # NaN and infinity promise nothing, and excuse nothing after them.
            self._bounds[name] = np.where(np.isfinite(bound), bound, 0) if bound.any() else _ZERO


class _Site(NamedTuple):
    """One output of one node, as the rules read it."""

    bounds: RoundingBounds
    node: FrozenNode
    name: str

    @property
    def result(self) -> Array:
        return np.asarray(self.bounds.values[self.name], np.float64)

    @property
    def epsilon(self) -> float:
        return self.bounds.epsilon(self.name)

    def operands(self) -> tuple[list[Array], list[Array]]:
        """The inputs in float64, and their bounds."""
        names = [name for name in self.node.inputs if name]
        values = [np.asarray(self.bounds.values[name], np.float64) for name in names]
        return values, [self.bounds[name] for name in names]

    def rounding(self, magnitude: Array, grid: float = 0.0) -> Array:
        """The error of an op on numbers this large; none if the type holds them all on `grid`."""
        tiny = float(np.finfo(self.bounds.values[self.name].dtype).tiny)
        if grid >= tiny and np.all(magnitude < grid * 2 / self.epsilon):
            return _ZERO
        return np.asarray(ROUNDINGS * self.epsilon * (magnitude + tiny * (magnitude > 0)))

    def rerun(self, replaced: Values, node: FrozenNode | None = None) -> Array:
        given = {name: self.bounds.values[name] for name in self.node.reads}
        results = self.bounds.executor.compute(node or self.node, {**given, **replaced})
        return np.asarray(results[self.name], np.float64)


def _is_discrete(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) and not is_real(value)


def _bound(site: _Site) -> Array:
    bounds, node, name = site
    tensors = [bounds.values[each] for each in (name, *node.reads)]
    if not all(isinstance(each, np.ndarray | np.generic) for each in tensors):
        return _through_sequence(site)
    is_unrounded = not any(bounds[read].any() for read in node.reads)
    if is_unrounded and has(node, Trait.EXACT):
        return _ZERO
    rule = next((rule for traits, rule in _RULES if has(node, traits)), None)
    if rule in (None, _by_extremes) or is_hardware(node):
        if is_unrounded and all(is_whole(each) for each in tensors if is_real(each)):
            return _ZERO
        rule = _by_extremes if rule is _by_extremes else None
    with suppress(*_CANNOT_RUN, ValueError):
        if rule and (bound := rule(site)) is not None:
            return np.asarray(bound)
    bounds.estimated[name] = node
    return _by_probing(site)


def _sum(site: _Site) -> Array:
    values, bounds = site.operands()
    count = len(values) if kind(site.node) == "Mean" else 1
    grid = min(map(common_grid, values)) * common_grid(np.array(1 / count))
    own = site.rounding(sum(map(np.abs, values), _ZERO) / count, grid)
    return _combined(own, *(bound / count for bound in bounds))


def _multiply(site: _Site) -> Array:
    (left, right), (left_bound, right_bound) = site.operands()
    if kind(site.node) == "Div":
        right, right_bound = 1 / right, right_bound / right**2
    carried = np.abs(left) * right_bound + (np.abs(right) + right_bound) * left_bound
    grid = common_grid(left) * common_grid(right)
    return _combined(carried, site.rounding(np.abs(left * right), grid))


def _batch_norm(site: _Site) -> Array | None:
    node = site.node
    if not kind(node).startswith("BatchNormalization") or len(node.outputs) > 1:
        return None
    (source, *parameters), bounds = site.operands()
    gamma, beta, mean, variance = (_by_channel(site, each) for each in parameters)
    scale = gamma / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    magnitude = (np.abs(source) + np.abs(mean)) * np.abs(scale) + np.abs(beta)
    grid = min(min(common_grid(source), common_grid(mean)) * common_grid(scale), common_grid(beta))
    return _combined(bounds[0] * scale, site.rounding(magnitude, grid))


def _softmax(site: _Site) -> Array:
    ((source,), (bound,)), result = site.operands(), site.result
    is_log = kind(site.node) == "LogSoftmax"
    errors = bound + site.rounding(1 + np.abs(source))
    # A score that is masked out has no say in the others.
    shift = errors + errors.max(initial=0, where=result > (-30 if is_log else 1e-13))
    if is_log:
        return np.asarray(shift + site.rounding(np.abs(result)))
    return np.asarray(result * np.expm1(shift) + np.finfo(np.float32).tiny)


def _product(site: _Site) -> Array:
    node, ((left, right, *rest), bounds) = site.node, site.operands()
    alpha, beta = (abs(node.attrs.get(key, 1.0)) for key in ("alpha", "beta"))
    bare = node._replace(
        inputs=("left", "right", "bias")[: 2 + len(rest)],
        attrs={key: value for key, value in node.attrs.items() if key != "alpha"},
    )

    def times(first: Array, second: Array, power: int = 1) -> Array:
        """The `power`-norm of the terms, in float32 after scaling both operands to about 1."""
        if not (first.any() and second.any()):
            return _ZERO
        given, scale = {"bias": np.zeros(rest[0].shape if rest else (), np.float32)}, alpha
        for slot, array, like in (("left", first, left), ("right", second, right)):
            unit = 2.0 ** np.frexp(np.abs(array).max(initial=0, where=np.isfinite(array)))[1]
            given[slot] = np.broadcast_to((array / unit).astype(np.float32) ** power, like.shape)
            scale *= unit
        return np.asarray(scale * np.abs(site.rerun(given, bare)) ** (1 / power))

    bias, bias_bound = (beta * np.abs(rest[0]), beta * bounds[2]) if rest else (_ZERO, _ZERO)
    is_conv = has(node, Trait.CHANNELS_FIRST | Trait.CHANNELS_LAST)
    if is_conv:
        bias, bias_bound = _by_channel(site, bias), _by_channel(site, bias_bound)
    terms = right.size // max(len(right), 1) if is_conv else left.shape[-1]
    # An input that is rounded already makes no exact sum, and finding its grid takes long.
    grid = 0 if bounds[0].any() else math.prod(map(common_grid, (left, right, np.array(alpha))))
    mass = times(np.abs(left), np.abs(right)) + bias
    own = _accumulation(site, mass, terms, min(grid, common_grid(bias)))
    if site.epsilon > FLOAT32_EPSILON and own.any():
        own = _combined(own, site.rounding(times(left, right, 2) + bias))
    # Errors of one sign add up in full. They are single roundings, where a bound counts several.
    carried = np.maximum(times(bounds[0], right, 2), times(bounds[0], right) / ROUNDINGS)
    return _combined(own, carried, times(np.abs(left) + bounds[0], bounds[1], 2), bias_bound)


def _total(site: _Site) -> Array:
    node, ((source, *_), (bound, *_)) = site.node, site.operands()
    wide = np.result_type(site.bounds.values[node.inputs[0]], np.float32)
    mass, carried = (
        site.rerun({node.inputs[0]: np.broadcast_to(each, source.shape).astype(wide)})
        for each in (np.abs(source), bound)
    )
    terms = max(int(np.prod(node.attrs.get("kernel_shape", source.size // max(mass.size, 1)))), 1)
    weight = 1 if node.op_type == "ReduceSum" else 1 / terms
    grid = common_grid(source) * common_grid(np.array(weight))
    return _combined(carried, _accumulation(site, mass, terms, grid))


def _accumulation(site: _Site, mass: Array, terms: int, grid: float) -> Array:
    """The error of sums whose `terms` have magnitudes that add up to `mass`.

    A bound on a long sum would be loose, so its error is measured where float64 has a kernel.
    """
    if not site.rounding(mass, grid).any():
        return _ZERO
    values, result = site.bounds.values, site.result
    measured, growth = _ZERO, np.sqrt(terms)
    with suppress(*_CANNOT_RUN):
        wide = {n: values[n].astype(np.float64) for n in site.node.reads if is_real(values[n])}
        if not site.bounds.is_too_coarse(site.name):
            measured, growth = np.abs(site.rerun(wide) - result), growth / 8
    # Half precision is summed in float32, and rounded once.
    summed = ROUNDINGS * min(site.epsilon, FLOAT32_EPSILON) * (mass + np.abs(result) * growth)
    return np.asarray(np.maximum(summed, site.rounding(np.abs(result))) + 2 * measured)


def _by_extremes(site: _Site) -> Array:
    """Runs the op on its lowest and its highest inputs, between which it is monotone."""
    ends = {name: site.bounds.extremes(name) for name in site.node.reads}
    carried = _ZERO
    for side in (0, 1) if any(low is not high for low, high in ends.values()) else ():
        moved = site.rerun({name: pair[side] for name, pair in ends.items()})
        carried = np.fmax(carried, np.abs(moved - site.result))
    return _combined(carried, _own_rounding(site))


def _own_rounding(site: _Site) -> Array:
    """What an op that picks elements, or maps each by itself, adds to the error."""
    node, values = site.node, site.bounds.values
    is_nearest = has(node, Trait.RESIZES) and node.attrs.get("mode", "nearest") == "nearest"
    if is_nearest or has(node, Trait.EXACT):
        return _ZERO
    size, inputs = np.abs(site.result), [values[name] for name in node.inputs if name]
    if isinstance(op := custom_op(node), Quantiser):
        return site.rounding(size, common_grid(op.step(inputs)))
    if kind(node) == "DequantizeLinear":
        return site.rounding(size, common_grid(inputs[1]))
    if kind(node) == "Cast":
        return site.rounding(np.where(site.result == inputs[0], 0, size))
    if has(node, Trait.STEPPED) and has_few_digits(site.result):
        return _ZERO
    if has(node, Trait.PARTIAL) or kind(node) == "Exp":
        return site.rounding(size)
    if has(node, Trait.RESIZES):
        return site.rounding(size + rms(size) + _misplacement(node, inputs[0], size.shape))
    if has(node, Trait.STEPPED):
        return site.rounding(size + rms(size))
    # Activations such as Sigmoid and Gelu subtract numbers near 1.
    return site.rounding(size + np.minimum(np.abs(inputs[0]), 1))


def _misplacement(node: FrozenNode, image: Array, shape: tuple[int, ...]) -> float:
    """What a Resize loses by rounding its coordinates, which grow along each axis, as a size."""
    aligned = node.attrs.get("coordinate_transformation_mode") == "align_corners"
    lengths = [
        old
        for old, new in zip(image.shape, shape)
        if old != new and (aligned or math.frexp(new / old)[0] != 0.5)
    ]
    return sum(lengths) * float(np.ptp(image)) / ROUNDINGS if lengths and image.size else 0.0


def _by_probing(site: _Site) -> Array:
    """An estimate for any op: how far its result moves when its inputs are rounded at random."""
    result, spread = site.result, np.zeros(site.result.shape)
    for moved in _probes(site):
        with suppress(*_CANNOT_RUN, ValueError):
            if (probed := site.rerun(moved)).shape == result.shape:
                spread = np.fmax(spread, np.abs(probed - result))
    # Few probes may leave an element nearly still. The zeros after a Relu say nothing of the rest.
    moving = spread[(spread > 0) & (result != 0)]
    typical = np.median(moving) if moving.size else 0
    return np.asarray(spread + typical + site.rounding(np.abs(result) + rms(result)))


def _probes(site: _Site) -> Iterator[dict[str, Array]]:
    values, random = site.bounds.values, np.random.default_rng(0)
    reach = {name: site.bounds[name] for name in site.node.reads if is_real(values[name])}
    # Rounding the data once more shows any cancellation inside the op.
    for name in reach.keys() & site.node.inputs[:1]:
        if not has_few_digits(values[name]):
            reach[name] = reach[name] + site.rounding(np.abs(values[name]))
    for _ in range(_PROBES):
        yield {
            name: np.asarray(data + each * random.uniform(-2, 2, data.shape), data.dtype)
            for (name, each), data in zip(reach.items(), map(values.__getitem__, reach))
        }


def _through_sequence(site: _Site) -> Array:
    """An estimate for ops on sequences and maps: one bound for all the elements."""
    bounds, node, name = site
    value = bounds.values[name]
    bounds.estimated[name] = node
    arrays = [each for each in (value if isinstance(value, list) else [value]) if is_real(each)]
    own = [ROUNDINGS * np.finfo(a.dtype).eps * rms(a) for a in arrays if not is_whole(a)]
    return np.asarray(max([bounds[n].max() for n in node.reads], default=0) + max(own, default=0))


def _by_channel(site: _Site, vector: Array) -> Array:
    trailing = 0 if has(site.node, Trait.CHANNELS_LAST) else site.bounds.values[site.name].ndim - 2
    return vector.reshape(-1, *[1] * trailing)


def _combined(*errors: Array) -> Array:
    total = _ZERO
    for error in filter(np.any, errors):
        total = np.abs(error) if total is _ZERO else np.sqrt(total * total + error * error)
    return np.asarray(total)


# The first that fits is taken. A rule gives None for an op that it does not cover after all.
_RULES: tuple[tuple[Trait, Callable[[_Site], Array | None]], ...] = (
    (Trait.SUM, _sum),
    (Trait.ARITHMETIC, _multiply),
    (Trait.PRODUCT, _product),
    (Trait.TOTALS, _total),
    (Trait.SOFTMAX, _softmax),
    (Trait.NORMALISES, _batch_norm),
    (Trait.ELEMENTWISE | Trait.EXACT | Trait.STEPPED | Trait.RESIZES | Trait.PADS, _by_extremes),
)
