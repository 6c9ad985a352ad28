"""The ways to build one layer: its folds, and where its memories and multipliers go."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.hls.limits import excess_widths
from leeboard.hardware.resources import Resources, layer_cost
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.passes.folding.kinds import Attrs, free_folds

# A LUT holds 64 bits.
_BITS_WORTH_A_BLOCK = 64 * Resources(bram18=1).area


@dataclass(frozen=True)
class Option:
    """One way to build a layer. `too_wide` counts its parts that Vitis HLS would refuse."""

    attrs: Attrs
    lanes: tuple[int, int]
    cycles: int
    cost: Resources
    too_wide: int = 0


def is_settled(op: HardwareOp, fixed: Attrs) -> bool:
    return all(fold.attribute in fixed for fold in free_folds(op))


def layer_options(design: Design, layer: Layer, fixed: Attrs, *, repriced: bool) -> list[Option]:
    """Unless resources may be `repriced`, placements that lose at the usual prices are left out,
    and a layer whose folding is all fixed is placed as its author left it.
    """
    op = layer.op.with_attrs(**fixed)
    place = repriced or not is_settled(op, fixed)
    multipliers = _multipliers(layer, op, fixed, repriced) if place else [{}]
    place_memories = place and _is_open(op, fixed, "ram_style")
    options = []
    for folds in _foldings(op, fixed):
        too_wide = len(excess_widths(design, replace(layer, op=op.with_attrs(**folds))))
        for multiplier in multipliers:
            option = _option(layer, {**folds, **multiplier, **fixed})
            moved = _moved(layer, option, repriced) if place_memories else ()
            options += [replace(each, too_wide=too_wide) for each in (option, *moved)]
    return options


def _foldings(op: HardwareOp, fixed: Attrs) -> Iterator[Attrs]:
    choices: dict[str, Sequence[int]] = {fold.attribute: [1] for fold in op.folds}
    for fold in free_folds(op):
        if fold.attribute in fixed:
            fold.require_legal(op.node.label)
        choices[fold.attribute] = [fold.value] if fold.attribute in fixed else fold.legal
    if isinstance(op, SlidingWindow) and op.parallel_window:
        choices["parallel_window"] = [0]
    return (dict(zip(choices, values)) for values in itertools.product(*choices.values()))


def _is_open(op: HardwareOp, fixed: Attrs, name: str) -> bool:
    return name not in fixed and op.node.attrs.get(name, "auto") == "auto"


def _multipliers(layer: Layer, op: HardwareOp, fixed: Attrs, repriced: bool) -> list[Attrs]:
    """Which of LUTs and DSPs is the cheaper for a product does not depend on the folding."""
    if not (isinstance(op, DotProductOp) and _is_open(op, fixed, "resType")):
        return [{}]
    usual = _option(layer, fixed).cost
    other: Attrs = {"resType": "lut" if usual.dsps else "dsp"}
    if repriced:
        return [{}, other]
    return [other] if _option(layer, {**fixed, **other}).cost.area < usual.area else [{}]


def _moved(layer: Layer, option: Option, repriced: bool) -> Iterator[Option]:
    """At the usual prices the one move that pays is out of blocks that are far from full."""
    blocks, bits = option.cost.bram18, option.cost.memory_bits
    if repriced:
        styles = ["distributed"] * bool(blocks) + ["block"] * bool(bits)
    else:
        styles = ["distributed"] if bits < blocks * _BITS_WORTH_A_BLOCK else []
    return (_option(layer, {**option.attrs, "ram_style": style}) for style in styles)


def _option(layer: Layer, attrs: Attrs) -> Option:
    op = layer.op.with_attrs(**attrs)
    lanes = op.in_streams[0].lanes, op.out_streams[0].lanes
    return Option(attrs, lanes, op.cycles, layer_cost(Layer(layer.name, op, layer.constants)))
