import math
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.ir_values import array_of, input_of, static_shape
from leeboard.ops.catalogue import has, kinds_with
from leeboard.ops.registry import OWN_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.affine import affine_of, replace_with_scaled
from leeboard.passes.streamline.chain import PER_PIXEL
from leeboard.passes.streamline.integers import (
    MAX_BITS,
    STREAMLINING,
    cast,
    container_for,
    datatype_for,
    limits,
)
from leeboard.passes.streamline.moves import result_for

_ONLY_LARGER = (
    "hardware interpolates only to a larger image, whose edges lie on those of the input\n"
    "enlarge by whole factors, with half_pixel, align_corners or asymmetric coordinates"
)


@dataclass(frozen=True)
class IntegerResizes(RewritePass):
    """`resize(x*a + b) = interpolate(x) * a/d + b`, for a linear Resize that enlarges.

    Its weights are fractions of `d`, so along each axis in turn it is exact in whole numbers.
    """

    op_types = kinds_with(Trait.RESIZES)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        source, result = input_of(node, 0), node.outputs[0]
        before, after = static_shape(source), static_shape(result)
        if not is_linear(node) or not before or not after or 0 in before:
            return None
        if (affine := affine_of(source)) is None:
            return None
        axes = [axis for axis, size in enumerate(before) if size != after[axis]]
        grids = [_grid(node, axis, before[axis], after[axis]) for axis in axes]
        if not _is_resized_so(node, before, after, grids):
            return rewriter.decline(node, _ONLY_LARGER)
        if any(each.shape[axis] > 1 for each in (affine.scale, affine.bias) for axis in axes):
            return rewriter.decline(node, PER_PIXEL)
        whole = math.prod(grid["denominator"] for grid in grids)
        if datatype_for(np.multiply(limits(affine.root), float(whole))).bits > MAX_BITS:
            return rewriter.decline(node, "its sums would be too wide\nquantise just before it")
        value = affine.integers(rewriter)
        for grid in grids:
            datatype = datatype_for(np.multiply(limits(value), grid["denominator"]))
            value = cast(rewriter, value, container_for(datatype))
            value = rewriter.apply("Interpolate", value, domain=OWN_DOMAIN, **grid)
            rewriter.annotate(value, datatype=datatype)
        replace_with_scaled(rewriter, result, value, affine.scale / whole, affine.bias)
        return rewriter.succeed(node, value.producer() if grids else None)


def is_linear(node: ir.Node) -> bool:
    """Whether it is a Resize with linear interpolation, and constant settings."""
    fixed = all(value is None or array_of(value) is not None for value in node.inputs[1:])
    mode = node.attributes.get_string("mode", "") if has(node, Trait.RESIZES) else ""
    return fixed and mode in ("linear", "bilinear")


def _grid(node: ir.Node, axis: int, old: int, new: int) -> dict[str, int]:
    """The attributes of an Interpolate along one axis."""
    assert node.graph is not None
    is_old = node.op_type == "Upsample" or node.graph.opset_imports[""] < 11
    mode = "asymmetric" if is_old else "half_pixel"
    mode = node.attributes.get_string("coordinate_transformation_mode", mode)
    start, step, denominator = old - new, 2 * old, 2 * new
    if old == 1:
        start, step, denominator = 0, 1, 1
    elif mode == "align_corners":
        start, step, denominator = 0, old - 1, new - 1
    elif mode == "asymmetric":
        start = 0
    common = math.gcd(start, step, denominator)
    grid = {"start": start, "step": step, "denominator": denominator}
    return {"axis": axis, "size": new} | {name: n // common for name, n in grid.items()}


def _is_resized_so(
    node: ir.Node, before: tuple[int, ...], after: tuple[int, ...], grids: list[dict[str, int]]
) -> bool:
    """Resize has many settings that may or may not amount to these grids, so it is tried."""
    if any(new < old for old, new in zip(before, after)) or before[0] != after[0]:
        return False
    by_axis = {grid["axis"]: grid for grid in grids}
    for axis in (axis for axis, size in enumerate(before) if size > 1):
        along = [-1] + [1] * (len(before) - 1 - axis)
        places = expected = np.arange(before[axis], dtype=np.float32)
        if grid := by_axis.get(axis):
            unclipped = grid["start"] + np.arange(after[axis]) * grid["step"]
            expected = np.clip(unclipped / grid["denominator"], 0, before[axis] - 1)
        found = result_for(node, np.broadcast_to(places.reshape(along), before))
        if not np.allclose(found, expected.reshape(along), 1e-6, 1e-5):
            return False
    return True
