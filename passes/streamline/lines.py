"""Chains that are a line, a rounding and a clip, and their constants in fixed point."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import EXACT_INTEGERS, Array
from leeboard.graph.ir_values import arrays_of
from leeboard.numerics.arrays import common_grid
from leeboard.ops.catalogue import kind
from leeboard.ops.fixed_point import Requantiser, fraction_bits, rounding_mode
from leeboard.ops.qonnx.quantisers import Quant, integer_limits
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import Clipped, clipped_form
from leeboard.passes.streamline.chain import Chain, compact, data_input
from leeboard.passes.streamline.integers import is_integer_stream, limits

# A scale keeps the significant bits of a float32, and so errs by no more than one rounding does.
_PRECISION = 24
# A line that needs only so many more is kept as it is.
_SPARE_BITS = 2


@dataclass(frozen=True)
class Line:
    """The levels `clip(round(x * scale + bias), low, high) - zero_point`, for a rounding `mode`.

    The arrays have the rank of `x`. The scale and the bias have few bits after the point.
    """

    scale: Array
    bias: Array
    low: Array
    high: Array
    zero_point: Array
    mode: str

    def requantiser(self) -> Requantiser:
        """It gives the levels before the zero point is taken off."""
        rounding = rounding_mode(self.mode)
        return Requantiser.of(self.scale, self.bias, self.low, self.high, rounding, 0)


def line_of(chain: Chain) -> Line | None:
    """The line of a chain on integers that ends in a Quant or a Relu, if it is one."""
    nodes = [node for node in chain.nodes if node.op_type != "Cast"]
    if not is_integer_stream(chain.root) or not nodes or not all(map(data_input, nodes)):
        return None
    op = Rewriter.op(nodes[-1])
    form = clipped_form(Chain(chain.root, tuple(nodes[:-1] if op else nodes)))
    if form is None or not (np.isfinite(form.scale).all() and np.isfinite(form.bias).all()):
        return None
    scale, bias, low, high = form
    zero_point, mode = 0 * scale, "FLOOR"
    if isinstance(op, Quant):
        step, zero, bits = (each.astype(np.float64) for each in arrays_of(nodes[-1].inputs[1:4]))
        if np.any(step != 1) or np.any(zero % 1) or (op.signed and np.any(bits == 1)):
            return None
        zero_point, mode = zero_point + zero, str(op.node.attrs.get("rounding_mode", "ROUND"))
        # A limit is a value like any other, which the source holds as a float32.
        ends = integer_limits(bits, op.signed, op.narrow)
        low, high = (
            op.rounding(np.clip(_single(_single(each) + zero), *ends)) for each in (low, high)
        )
        bias = bias + zero_point
    elif op is not None or kind(nodes[-1]) != "Relu":
        return None
    return _line(Clipped(scale, bias, low, high), chain.root, zero_point, mode)


def fine_line(form: Clipped, root: ir.Value, step: float) -> tuple[Line, float] | None:
    """A line, and the unit of its levels. They keep all of `form`, or else a float32's precision
    of a value that is as small as half a `step`.
    """
    if not (step > 0 and np.isfinite(form.scale).all() and np.isfinite(form.bias).all()):
        return None
    exact = max(fraction_bits(form.scale), fraction_bits(form.bias))
    unit = 2.0 ** -min(exact, _PRECISION - 1 - int(np.floor(np.log2(step))))
    return _line(form.over(np.array(unit)), root, 0 * form.scale, "HALF_CEIL", step / unit), unit


def _line(form: Clipped, root: ir.Value, zero_point: Array, mode: str, step: float = 1.0) -> Line:
    """The boundaries that have to be met lie half a `step` or more from zero."""
    (scale, bias, low, high), reach = form, float(max(*map(abs, limits(root)), 1))
    span = np.abs(scale) * reach + 1
    # A channel that never leaves a limit needs no larger bias than keeps it there.
    bias = np.clip(bias, low - span, high + span)
    low, high = (np.clip(end, low, high) for end in (np.floor(bias - span), np.ceil(bias + span)))
    scale, bias = _in_fixed_point(scale, bias, reach, step / 2)
    # Limits that no channel meets may as well be the same for all.
    low, high = np.clip(low.min(), form.low, form.high), np.clip(high.max(), form.low, form.high)
    return Line(
        compact(scale), compact(bias), compact(low), compact(high), compact(zero_point), mode
    )


def rounds_before_quantiser(chain: Chain) -> bool:
    """Whether float32 cannot hold the values that reach the division by the quantiser's scale."""
    nodes = chain.nodes[:-1]
    nodes = nodes[:-1] if nodes and nodes[-1].op_type == "Div" else nodes
    if (form := clipped_form(Chain(chain.root, nodes))) is None:
        return True
    largest = np.abs(form.scale) * max(map(abs, limits(chain.root))) + np.abs(form.bias)
    grid = min(map(common_grid, (form.scale, form.bias)))
    return bool(largest.max() > grid * EXACT_INTEGERS["float32"])


def _single(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def _in_fixed_point(
    scale: Array, bias: Array, reach: float, boundary: float
) -> tuple[Array, Array]:
    """Both on one grid. Where the level changes, the two terms make at least `boundary`, and
    the bias alone may make more. A scale too small to contribute that much needs fewer bits.
    """
    least = float(np.maximum(np.abs(scale), np.maximum(np.abs(bias), boundary) / reach).min())
    needed = _PRECISION - 1 - int(np.floor(np.log2(min(least, boundary))))
    exact = max(fraction_bits(scale), fraction_bits(bias))
    shift = exact if exact <= max(needed, 0) + _SPARE_BITS else max(needed, 0)
    scale, bias = (np.ldexp(np.rint(np.ldexp(each, shift)), -shift) for each in (scale, bias))
    return scale + 0, bias + 0
