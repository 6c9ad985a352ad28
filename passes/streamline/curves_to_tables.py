from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.layers.table import MOST_ADDRESS_BITS
from leeboard.ops.catalogue import kinds_with
from leeboard.ops.registry import OWN_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.breakpoints import CurveSearch
from leeboard.passes.streamline.chain import Chain, data_input, nearest_chain
from leeboard.passes.streamline.chains_to_thresholds import (
    MAX_THRESHOLD_BITS,
    MOST_COUNT_BITS,
    ChainsToThresholds,
    by_channel,
    thresholding,
    too_many_levels,
)
from leeboard.passes.streamline.curves import curve_of
from leeboard.passes.streamline.integers import (
    cast,
    container_for,
    datatype_for,
    integer_constant,
    is_integer_stream,
    known_datatype,
    levels_of,
    limits,
)
from leeboard.passes.streamline.thresholds import Staircase

_UNDEFINED = (
    "it is NaN for some values of its input\nclip that input to where the function is defined"
)
# A curve may pass each of its levels this many times.
_MOST_CROSSINGS = 4
# A table of this many entries is never larger than a search of thresholds.
_SMALL_TABLE = 256


@dataclass(frozen=True)
class CurvesToTables(RewritePass):
    """Replace any other elementwise function of one integer tensor that ends in levels.

    If it has few inputs, and is alike in all channels, it becomes one table. Otherwise thresholds
    at its breakpoints count the intervals, and a table gives the level of each. Where the levels
    turn out to be monotone, the thresholds alone do.
    """

    max_bits: int = MAX_THRESHOLD_BITS
    op_types = kinds_with(Trait.LEVELS)
    contract = ChainsToThresholds.contract

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = data_input(node), levels_of(node)
        if source is None or result is None:
            return None
        datatype, curve = known_datatype(result), curve_of(source)
        is_wide = datatype.bits > self.max_bits
        if curve is None and is_wide and node.op_type == "Quant":
            curve = nearest_chain(source)
            curve = curve if _has_table(curve.then(node), 2**datatype.bits) else None
        if curve is None or not is_integer_stream(curve.root):
            return None
        curve = curve.then(node)
        if _has_table(curve, 2**datatype.bits if is_wide else _SMALL_TABLE):
            levels = _tabulated(rewriter, curve, datatype)
        else:
            levels = by_channel(
                rewriter, curve, result, lambda each, axis: self._searched(rewriter, each, axis)
            )
        if isinstance(levels, str):
            bent = (each for each in reversed(curve.nodes) if data_input(each) is None)
            return rewriter.decline(next(bent, node), levels)
        rewriter.replace(result, cast(rewriter, levels, result.dtype))
        return rewriter.succeed(node, levels.producer())

    def _searched(self, rewriter: Rewriter, curve: Chain, axis: int) -> ir.Value | str:
        search = CurveSearch(curve, axis, rewriter.opset)
        if not np.isfinite(search.sampled_levels).all():
            return _UNDEFINED
        count = float(np.ptp(search.sampled_levels)) + 1
        if problem := too_many_levels(curve, count, self.max_bits):
            return problem
        step = 2 if set(np.unique(search.sampled_levels)) == {-1, 1} else 1
        most = min(
            _MOST_CROSSINGS * max(int(count), 1 << self.max_bits), (1 << MOST_COUNT_BITS) - 1
        )
        if (found := search.breakpoints(step, most)) is None:
            return "it rises and falls too often\nquantise to fewer bits"
        stairs, levels = found.stairs, found.levels
        if np.all(np.diff(levels) == step):
            stairs = Staircase(stairs.signs, stairs.thresholds, int(levels[0]), step)
            return thresholding(rewriter, curve, axis, stairs)
        return _table(rewriter, thresholding(rewriter, curve, axis, stairs), levels, 0, step == 2)


def _has_table(curve: Chain, most: int) -> bool:
    if curve.varying_axes or not is_integer_stream(curve.root):
        return False
    return 1 << known_datatype(curve.root).bits <= min(most, 1 << MOST_ADDRESS_BITS)


def _tabulated(rewriter: Rewriter, curve: Chain, datatype: Datatype) -> ir.Value | str:
    low, high = limits(curve.root)
    inputs = np.arange(low, high + 1).reshape(-1, *[1] * (len(curve.shape) - 1))
    levels = curve.evaluate(inputs, rewriter.opset).ravel()
    if known_datatype(curve.root).is_bipolar:
        levels[1] = levels[0]
    if not np.isfinite(levels).all():
        return _UNDEFINED
    return _table(rewriter, curve.root, levels, low, datatype.is_bipolar)


def _table(
    rewriter: Rewriter, source: ir.Value, levels: Array, first: int, bipolar: bool
) -> ir.Value:
    datatype = named_datatype("BIPOLAR") if bipolar else datatype_for(levels)
    table = integer_constant(rewriter, levels + 0, "table", container_for(datatype))
    result = rewriter.apply("TableLookup", source, table, domain=OWN_DOMAIN, first=first)
    rewriter.annotate(result, datatype=datatype)
    return result
