import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import onnx_ir as ir

from leeboard.graph.annotations import LAYOUT, SENT_AS, annotations_of, value_layout
from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.hardware.parts.threshold_lines import FEW_THRESHOLDS, fit_requantiser
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import kind, kinds_with
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.chain import (
    PER_PIXEL,
    Chain,
    compact,
    data_input,
    longest_chain,
    nearest_chain,
)
from leeboard.passes.streamline.integers import (
    STREAMLINING,
    between_products,
    cast,
    datatype_for,
    integer_constant,
    integer_op,
    integer_type,
    is_integer_stream,
    known_datatype,
    scale_and_shift,
)
from leeboard.passes.streamline.lines import line_of, rounds_before_quantiser
from leeboard.passes.streamline.thresholds import Search, Staircase, row_shape

MAX_THRESHOLD_BITS = 10
# Up to this many thresholds take no more room than a multiplier.
_SMALL_TABLE = 512
# The widest count that hardware has.
MOST_COUNT_BITS = 16
_MOST_THRESHOLDS = 1 << 25
_LARGEST = np.array(np.finfo(np.float32).max)


@dataclass(frozen=True)
class ChainsToThresholds(RewritePass):
    """Replace each chain that ends in integer levels by one MultiThreshold.

    Thresholds only count upwards, so channels in which the chain falls are negated first. A chain
    on a float32 tensor gets float32 thresholds. One that has `too_many_levels` is left.
    Thresholds call the axis along which they differ the channels, so a layout annotation that
    has them elsewhere is dropped.
    """

    max_bits: int = MAX_THRESHOLD_BITS
    op_types = (*kinds_with(Trait.LEVELS), "Relu")
    contract = STREAMLINING | Contract.of("layouts")

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        result = node.outputs[0]
        datatype = integer_type(result)
        if datatype is None or not is_integer_stream(result) or data_input(node) is None:
            return None
        chain = longest_chain(result, _follows_large_table)
        if _mixes_axes(chain):
            chain = nearest_chain(input_of(node, 0)).then(node)
        if _is_normal(chain) or SENT_AS in annotations_of(chain.root):
            return None
        is_float = not is_integer_stream(chain.root)
        if len(chain.shape) < 2 or (is_float and chain.root.dtype != ir.DataType.FLOAT):
            return rewriter.decline(
                node, "it needs a float32 input with a batch axis\nexport it so"
            )
        counted = by_channel(
            rewriter, chain, result, partial(self._searched, rewriter, datatype=datatype)
        )
        if isinstance(counted, str):
            return rewriter.decline(node, counted)
        rewriter.replace(result, cast(rewriter, counted, result.dtype))
        return rewriter.succeed(node, counted.producer())

    def _searched(
        self, rewriter: Rewriter, chain: Chain, axis: int, datatype: Datatype
    ) -> ir.Value | str:
        search = Search(chain, axis, _function_of(chain, datatype, rewriter.opset))
        levels = float(np.ptp(search.end_levels)) + 1
        if not np.isfinite(levels):
            return "a scale before it is NaN, infinite or zero\ncheck the training"
        if problem := too_many_levels(chain, levels, self.max_bits):
            return problem
        stairs = search.staircase(2 if datatype.is_bipolar else 1)
        return thresholding(rewriter, chain, axis, stairs)


def too_many_levels(chain: Chain, levels: float, max_bits: int) -> str | None:
    """Why a chain gets no thresholds, if it gets none. `max_bits` is the limit. Unless that was
    lowered, one row of any width is allowed too, where the host could not run the chain instead.
    """
    is_one_row = not chain.varying_axes and is_integer_stream(chain.root)
    if max_bits >= MAX_THRESHOLD_BITS and is_one_row and between_products(chain.nodes[-1]):
        max_bits = MOST_COUNT_BITS
    if levels <= 2**max_bits:
        return None
    raised = ", or raise max_multithreshold_bit_width" if levels <= 2**MOST_COUNT_BITS else ""
    return (
        f"it has {levels:,.0f} levels; thresholds are made for {2**max_bits:,}, and a "
        "requantiser only scales, shifts and clips integers\n"
        f"quantise to {max_bits} bits or fewer{raised}"
    )


def by_channel(
    rewriter: Rewriter, chain: Chain, result: ir.Value, make: Callable[[Chain, int], ir.Value | str]
) -> ir.Value | str:
    """What `make` gives for the chain to `result` and its channel axis, or why there is nothing."""
    if len(chain.shape) < 2:
        return "it needs an input with a batch axis\nexport it so"
    if _mixes_axes(chain):
        return PER_PIXEL
    labelled = {v: n for v in (result, chain.root) if (n := _channel_axis(v)) is not None}
    axis = min(chain.varying_axes or labelled.values(), default=1)
    rows = math.prod(row_shape(chain, axis))
    if rows << min(known_datatype(result).bits, MAX_THRESHOLD_BITS) > _MOST_THRESHOLDS:
        return (
            f"its {rows:,} elements differ in scale or offset, and would each need thresholds\n"
            "use one for each channel, or quantise to fewer bits"
        )
    made = make(chain, axis)
    for value in () if isinstance(made, str) else labelled:
        if labelled[value] != axis:
            rewriter.set_annotation(value, LAYOUT, None)
    return made


def _mixes_axes(chain: Chain) -> bool:
    """Whether it has thresholds for each channel, and differs along another axis too."""
    steps = (Chain(chain.root, (node,)) for node in chain.nodes if kind(node) == "MultiThreshold")
    return len(chain.varying_axes) > 1 and any(step.varying_axes for step in steps)


def _function_of(chain: Chain, datatype: Datatype, opset: int) -> Callable[[Array], Array]:
    """The chain itself or, for a large table, its line. Rounding errors space the chain's own
    thresholds a little unevenly, and then no multiplication could take their place.
    """
    rows = math.prod(chain.shape[axis] for axis in chain.varying_axes)
    steps = datatype.max - datatype.min
    line = line_of(chain) if steps > FEW_THRESHOLDS and rows * steps > _SMALL_TABLE else None
    if line is None or not rounds_before_quantiser(chain):
        return partial(chain.evaluate, opset=opset)
    requantiser = line.requantiser()
    return lambda values: requantiser(values) - line.zero_point


def _follows_large_table(chain: Chain) -> bool:
    """Whether the chain starts at a requantiser, or at thresholds that one can replace, which
    would be lost in a merger. One that only shifts and clips levels leaves them evenly spaced.
    """
    node = chain.root.producer()
    if kind(node) == "Requantise":
        return known_datatype(chain.nodes[-1].outputs[0]).bits > 4
    if node is None or not isinstance(op := Rewriter.op(node), MultiThreshold):
        return False
    table, source = array_of(node.inputs[1]), integer_type(node.inputs[0])
    if table is None or source is None or table.size <= 4 * _SMALL_TABLE:
        return False
    if table.shape[1] <= FEW_THRESHOLDS or known_datatype(chain.nodes[-1].outputs[0]).bits <= 4:
        return False
    if (line := line_of(chain)) and np.all(line.scale == 1):
        return False
    return fit_requantiser(table, int(source.min), int(source.max), int(op.out_bias)) is not None


def _channel_axis(value: ir.Value) -> int | None:
    layout = value_layout(value) or ()
    return layout.index("C") if "C" in layout[: len(static_shape(value) or ())] else None


def _is_normal(chain: Chain) -> bool:
    """Whether the chain is already what it would be replaced by."""
    *before, last = [node for node in chain.nodes if node.op_type != "Cast"]
    if (
        before
        and before[-1].op_type == "Min"
        and np.all(array_of(before[-1].inputs[-1]) == _LARGEST)
    ):
        before.pop()
    if not isinstance(Rewriter.op(last), MultiThreshold) or len(before) > 1:
        return False
    if before:
        signs = array_of(before[0].inputs[-1])
        if before[0].op_type != "Mul" or signs is None or np.any(np.abs(signs) != 1):
            return False
    present = array_of(last.inputs[1])
    assert present is not None
    whole = integer_type(input_of(last, 1)) is not None or not is_integer_stream(chain.root)
    return whole and bool(np.all(present[:, 1:] >= present[:, :-1]))


def thresholding(rewriter: Rewriter, chain: Chain, axis: int, stairs: Staircase) -> ir.Value:
    """A MultiThreshold on the root of the chain, after any change of signs."""
    highest = stairs.lowest + stairs.thresholds.shape[1]
    datatype = (
        named_datatype("BIPOLAR") if stairs.step == 2 else datatype_for(stairs.lowest, highest)
    )
    if datatype.bits > MOST_COUNT_BITS and stairs.lowest:
        counts = thresholding(rewriter, chain, axis, replace(stairs, lowest=0))
        return integer_op(rewriter, "Add", [counts, np.array(stairs.lowest)], None, datatype)
    if len(chain.varying_axes) > 1:
        rows = math.prod(chain.shape[axis:])
        flat = Chain(_reshaped(rewriter, chain.root, (math.prod(chain.shape[:axis]), rows)), ())
        return _reshaped(rewriter, thresholding(rewriter, flat, 1, stairs), chain.shape)
    rank = len(chain.shape)
    signs = compact(stairs.signs).reshape(-1, *[1] * (rank - 1 - axis)).astype(np.float32)
    source = chain.root
    if is_integer_stream(source):
        source = scale_and_shift(rewriter, source, signs, np.zeros(()))
        assert source.dtype is not None
        table = integer_constant(rewriter, stairs.thresholds, "thresholds", source.dtype)
    else:
        source = rewriter.apply("Mul", source, signs) if np.any(signs < 0) else source
        if np.isposinf(stairs.thresholds).any():
            # Such a threshold stands for a level that nothing reaches, not even an infinite input.
            source = rewriter.apply("Min", source, _LARGEST)
        table = rewriter.constant(stairs.thresholds.astype(np.float32), "thresholds")
    others = iter("N" + "DHW"[max(5 - rank, 0) :] + "X" * rank)
    result = rewriter.apply(
        "MultiThreshold",
        source,
        table,
        domain=QONNX_DOMAIN,
        out_dtype=datatype.name,
        out_scale=float(stairs.step),
        out_bias=float(stairs.lowest),
        data_layout="".join("C" if place == axis else next(others) for place in range(rank)),
    )
    rewriter.annotate(result, datatype=datatype)
    return result


def _reshaped(rewriter: Rewriter, value: ir.Value, shape: tuple[int, ...]) -> ir.Value:
    result = rewriter.apply("Reshape", value, np.array(shape, np.int64))
    rewriter.annotate(result, datatype=integer_type(value))
    return result
