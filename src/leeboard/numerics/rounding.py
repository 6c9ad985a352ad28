"""How far float32 rounding can have moved each tensor of the source model, on one sample.

A bound starts at zero wherever a layer is fed the reference's own levels, and stays exactly zero
for as long as the arithmetic is exact. It covers the source's order of operations and ours.
"""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.ops.convolution import conv_float64
from leeboard.ops.execute import run_node
from leeboard.ops.qonnx.quantisers import Quantiser
from leeboard.ops.registry import custom_op

# A few roundings: of the source's op, of our scale, and of the ratio of two scales.
_SLACK = 2.0**-21
_EXACT_OPS = frozenset(
    """Relu Clip Max Min Neg Abs Identity MaxPool GlobalMaxPool Reshape Flatten Squeeze Unsqueeze
    Transpose Concat Split Slice Pad Gather DepthToSpace SpaceToDepth Resize Upsample Floor Ceil
    Round Sign Cast MultiThreshold TopK""".split()  # noqa: SIM905
)
_ZERO = np.zeros(())


class RoundingBounds:
    """`tensors` holds every tensor of the model's run; `forced` names the quantiser outputs that
    the compiled graph is made to agree with.
    """

    def __init__(
        self, model: FrozenModel, tensors: Mapping[str, Array], forced: Collection[str]
    ) -> None:
        self._model, self._tensors, self._forced = model, tensors, forced
        self._bounds: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        """The bound for each element of a tensor, in an array that broadcasts to it."""
        producers = self._model.graph.producers
        needed, pending = set(), [name]
        for tensor in pending:
            if tensor in producers and tensor not in self._bounds and tensor not in needed:
                needed.add(tensor)
                pending.extend(() if tensor in self._forced else producers[tensor].reads)
        for node in self._model.graph.nodes if needed else ():
            if not needed.isdisjoint(node.outputs):
                with np.errstate(all="ignore"):
                    self._bounds.update(self._propagate(node))
        return self._bounds.get(name, _ZERO)

    def extremes(self, name: str) -> tuple[Array, Array]:
        """The least and greatest that each element could be, in the tensor's own type."""
        value, bound = self._tensors[name], self[name]
        if not np.any(bound):
            return value, value
        ends = [
            np.nextafter(
                (value + side * bound).astype(value.dtype), value.dtype.type(side * np.inf)
            )
            for side in (-1, 1)
        ]
        return np.where(bound > 0, ends[0], value), np.where(bound > 0, ends[1], value)

    def _propagate(self, node: FrozenNode) -> dict[str, Array]:
        result = self._tensors[node.outputs[0]]
        if result.dtype.kind != "f":
            return dict.fromkeys(node.outputs, _ZERO)
        op = custom_op(node)
        values = [self._tensors[name] for name in node.inputs if name]
        own = _ZERO
        if isinstance(op, Quantiser):
            own = _unless_exact(np.abs(result), _grid(op.step(values)))
        if node.outputs[0] in self._forced:
            return {node.outputs[0]: own}
        rule = None if node.domain else _RULES.get(node.op_type)
        if rule is not None:
            bounds = [self._bounds.get(name, _ZERO) for name in node.inputs if name]
            wide = [value.astype(np.float64) for value in values]
            return {node.outputs[0]: rule(node, wide, bounds, result)}
        return {name: spread + own for name, spread in self._by_trial(node, op is None).items()}

    def _by_trial(self, node: FrozenNode, standard: bool) -> dict[str, Array]:
        """Run the op on its lowest and its highest inputs, which is right if it is monotone."""
        ends = {name: self.extremes(name) for name in node.reads}
        trials = [
            run_node(node, {name: pair[side] for name, pair in ends.items()}, self._model.opsets)
            for side in (0, 1)
        ]
        bounds = {}
        for name in filter(None, node.outputs):
            value = self._tensors[name].astype(np.float64)
            bounds[name] = np.maximum(*(np.abs(trial[name] - value) for trial in trials))
            if standard and node.op_type not in _EXACT_OPS:
                bounds[name] = bounds[name] + self._own_rounding(node, value)
        return bounds

    def _own_rounding(self, node: FrozenNode, result: Array) -> Array:
        if "Average" not in node.op_type and node.op_type not in ("ReduceMean", "ReduceSum"):
            return np.asarray(_SLACK * np.abs(result))
        source = self._tensors[node.inputs[0]]
        inputs = {name: self._tensors[name] for name in node.reads} | {
            node.inputs[0]: np.abs(source)
        }
        (mass,) = run_node(node, inputs, self._model.opsets).values()
        terms = int(np.prod(node.attrs.get("kernel_shape", source.size // max(result.size, 1))))
        divisor = 1 if node.op_type == "ReduceSum" else terms
        grid = _grid(source) * _grid(np.array(1 / divisor))
        return np.asarray(_unless_exact(mass.astype(np.float64), grid) * np.sqrt(terms))


def _grid(values: Array) -> float:
    """The greatest power of two that every element is a whole multiple of."""
    mantissas, exponents = np.frexp(values[values != 0].astype(np.float64))
    if not mantissas.size or not np.isfinite(mantissas).all():
        return 1.0
    whole = np.abs(mantissas * 2.0**53).astype(np.int64)
    return float(np.min(np.ldexp((whole & -whole).astype(np.float64), exponents - 53)))


def _unless_exact(magnitude: Array, grid: float) -> Array:
    """No rounding, if all that is summed is a multiple of `grid` that float32 holds."""
    return _ZERO if np.all(magnitude < grid * 2**24) else np.asarray(_SLACK * magnitude)


def _add(node: FrozenNode, values: list[Array], bounds: list[Array], result: Array) -> Array:
    magnitude = np.abs(values[0]) + np.abs(values[1])
    return np.asarray(bounds[0] + bounds[1] + _unless_exact(magnitude, min(map(_grid, values))))


def _multiply(node: FrozenNode, values: list[Array], bounds: list[Array], result: Array) -> Array:
    (left, right), (left_bound, right_bound) = values, bounds
    if node.op_type == "Div":
        right, right_bound = 1 / right, right_bound / right**2
    carried = np.abs(left) * right_bound + (np.abs(right) + right_bound) * left_bound
    return np.asarray(carried + _unless_exact(np.abs(left * right), _grid(left) * _grid(right)))


def _batch_norm(node: FrozenNode, values: list[Array], bounds: list[Array], result: Array) -> Array:
    source = values[0]
    gamma, beta, mean, variance = (v.reshape(-1, *[1] * (source.ndim - 2)) for v in values[1:])
    scale = gamma / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
    magnitude = (np.abs(source) + np.abs(mean)) * np.abs(scale) + np.abs(beta)
    grid = min(min(_grid(source), _grid(mean)) * _grid(scale), _grid(beta))
    return np.asarray(bounds[0] * np.abs(scale) + _unless_exact(magnitude, grid))


def _product(node: FrozenNode, values: list[Array], bounds: list[Array], result: Array) -> Array:
    """The source's own error is measured, against float64, since a bound on it would be loose."""
    alpha, beta = node.attrs.get("alpha", 1.0), node.attrs.get("beta", 1.0)

    def times(left: Array, right: Array) -> Array:
        if node.op_type == "Conv":
            return conv_float64(node, left, right)
        left = left.T if node.attrs.get("transA") else left
        return np.asarray(left @ (right.T if node.attrs.get("transB") else right))

    left, right = values[:2]
    bias, bias_bound = (beta * values[2], abs(beta) * bounds[2]) if values[2:] else (_ZERO, _ZERO)
    if node.op_type == "Conv":
        bias, bias_bound = (each.reshape(-1, *[1] * (left.ndim - 2)) for each in (bias, bias_bound))
    carried = times(np.broadcast_to(bounds[0], left.shape), np.abs(right))
    if np.any(bounds[1]):
        carried = carried + times(np.abs(left) + bounds[0], np.broadcast_to(bounds[1], right.shape))
    magnitude = abs(alpha) * times(np.abs(left), np.abs(right)) + np.abs(bias)
    grid = _grid(left) * _grid(right) * _grid(np.array(alpha))
    own = _unless_exact(magnitude, min(grid, _grid(bias)))
    measured = np.abs(result - (alpha * times(left, right) + bias))
    return np.asarray(abs(alpha) * carried + bias_bound + own + measured)


def _softmax(node: FrozenNode, values: list[Array], bounds: list[Array], result: Array) -> Array:
    shift = 2 * (np.max(bounds[0]) + _SLACK * (1 + np.max(np.abs(values[0]))))
    if node.op_type == "LogSoftmax":
        return np.asarray(shift + _SLACK * np.abs(result))
    return np.asarray(result * np.expm1(shift) + np.finfo(np.float32).tiny)


_RULES: dict[str, Callable[[FrozenNode, list[Array], list[Array], Array], Array]] = {
    "Add": _add,
    "Sub": _add,
    "Mul": _multiply,
    "Div": _multiply,
    "BatchNormalization": _batch_norm,
    "Conv": _product,
    "MatMul": _product,
    "Gemm": _product,
    "Softmax": _softmax,
    "LogSoftmax": _softmax,
}
