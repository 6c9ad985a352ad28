"""The ways to build one layer: its folds, and where its memories and multipliers go."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.devices.device import Device
from leeboard.hardware.hls.limits import excess_widths
from leeboard.hardware.layers import spec_of, spec_type, unchecked_spec
from leeboard.hardware.layers.unrolled import LOGIC_LEVELS, UNROLLED
from leeboard.hardware.resources import Resources
from leeboard.ops.catalogue import has
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.traits import Trait
from leeboard.passes.folding.kinds import PARALLEL, Attrs, free_folds


@dataclass(frozen=True)
class Option:
    """One way to build a layer. `too_wide` counts its parts that Vitis HLS would refuse.

    `orders` are those of its first input and output. One that takes `several_taps` a cycle has wide
    streams, whose FIFOs are not priced, so it is kept for rates that need it.
    """

    attrs: Attrs
    lanes: tuple[int, int]
    cycles: int
    cost: Resources
    too_wide: int = 0
    orders: tuple[int, int] = (0, 0)
    several_taps: bool = False


def is_settled(op: HardwareOp, fixed: Attrs) -> bool:
    return all(fold.attribute in fixed for fold in free_folds(op))


def layer_options(
    design: Design, layer: Layer, fixed: Attrs, device: Device, *, repriced: bool
) -> list[Option]:
    """The layer's options on a device, given the attributes that are `fixed`.

    Unless resources may be `repriced`, placements that lose at the usual prices are left out, and
    a layer whose folding is all fixed is placed as its author left it.
    """
    spec = spec_type(layer.op)

    def option(attrs: Attrs, too_wide: int = 0, built: Layer | None = None) -> Option:
        built = built or layer.with_attrs(**attrs)
        read, sent = built.op.in_streams[0], built.op.out_streams[0]
        cost = unchecked_spec(built).cost(device)
        lanes, orders = (read.lanes, sent.lanes), (read.order, sent.order)
        several_taps = bool(read.group or sent.group)
        return Option(attrs, lanes, built.op.cycles, cost, too_wide, orders, several_taps)

    op = layer.op.with_attrs(**fixed)
    foldings, place = list(_foldings(op, fixed)), repriced or not is_settled(op, fixed)
    # The options differ only in legal folds and placements, so one check covers them all.
    spec_of(layer.with_attrs(**{**foldings[0], **fixed}))
    multipliers: list[Attrs] = [{}]
    if place and has(op.node, Trait.PRODUCT) and _is_open(op, fixed, "resType"):
        # Folding favours DSPs only through packing, so where its ends agree, all between do.
        ends = [option({**each, **fixed}) for each in (foldings[0], foldings[-1])]
        other = {"resType": "lut" if ends[0].cost.dsps else "dsp"}
        others = (option({**end.attrs, **other}) for end in ends)
        gains = [device.area(a.cost) < device.area(b.cost) for a, b in zip(others, ends)]
        if repriced or any(gains):
            multipliers = [other] if all(gains) and not repriced else [{}, other]
    place_memories = place and _is_open(op, fixed, "ram_style")
    options = []
    variants = spec(layer.with_attrs(**{**foldings[0], **fixed})).variants()
    for folds in ({**each, **variant} for each in foldings for variant in variants):
        folded = layer.with_attrs(**{**folds, **fixed})
        too_wide = len(excess_widths(design, folded))
        in_memories = multipliers
        if spec in UNROLLED and op.clock_ns and UNROLLED[spec](folded).applies:
            levels = {LOGIC_LEVELS: max(int(op.clock_ns / device.level_ns), 1)}
            options.append(option({**folds, **fixed, **levels}, too_wide))
            # With its weights built in, nothing but DSPs can be cheaper.
            in_memories = [{"resType": "dsp"}] if len(multipliers) > 1 and repriced else []
        for multiplier in in_memories:
            attrs = {**folds, **multiplier, **fixed}
            options.append(first := option(attrs, too_wide, None if multiplier else folded))
            styles = _other_styles(first.cost, device, repriced) if place_memories else ()
            options += [option({**attrs, "ram_style": style}, too_wide) for style in styles]
    return options


def _foldings(op: HardwareOp, fixed: Attrs) -> Iterator[Attrs]:
    choices: dict[str, Sequence[int]] = {fold.attribute: [1] for fold in op.folds}
    for fold in free_folds(op):
        if fold.attribute in fixed:
            fold.require_legal(op.node.label)
        choices[fold.attribute] = [fold.value] if fold.attribute in fixed else fold.legal
    foldings = (dict(zip(choices, values)) for values in itertools.product(*choices.values()))
    return _of_window(op, fixed, list(foldings)) if isinstance(op, SlidingWindow) else foldings


def _of_window(op: SlidingWindow, fixed: Attrs, foldings: list[dict[str, int]]) -> Iterator[Attrs]:
    """A window whose SIMD is given sends a tap a cycle, unless it is told otherwise."""
    if not fixed.get(PARALLEL):
        yield from (each | {PARALLEL: 0} if op.parallel_window else each for each in foldings)
    if fixed.get(PARALLEL, "SIMD" not in fixed and op.taps > 1):
        wide = [each for each in foldings if each["SIMD"] >= op.least_parallel_simd]
        yield from (each | {PARALLEL: 1} for each in wide or foldings)


def _is_open(op: HardwareOp, fixed: Attrs, name: str) -> bool:
    return name not in fixed and op.node.attrs.get(name, "auto") == "auto"


def _other_styles(cost: Resources, device: Device, repriced: bool) -> Iterator[str]:
    """The memory styles to try. At the usual prices, only leaving blocks far from full pays."""
    bits_in_luts = device.lut_words * device.area(Resources(bram18=cost.bram18))
    if cost.bram18 and (repriced or cost.memory_bits < bits_in_luts):
        yield "distributed"
    if repriced and cost.memory_bits:
        yield "block"
