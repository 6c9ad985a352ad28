"""The arithmetic of the matrix units: `leeboard_product.v` and `leeboard_dot_products.v`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from leeboard.graph.datatypes import Datatype
from leeboard.hardware.costs import (
    adder_luts,
    adder_tree,
    address_bits,
    ceil_div,
    counter,
    dsp_product,
    lut_product,
    wide_product,
)
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.packing import (
    DSP_BLOCK,
    DSP_BLOCKS,
    Packing,
    packing_for,
    signed_bits,
)
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement, number
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.resources import Resources

# The multiplier's C++ type for each `resType`.
MULTIPLIERS = {"auto": "AnyMultiplier", "lut": "LutMultiplier", "dsp": "DspMultiplier"}
# Unless `resType` says otherwise, a product of so many bits is worth a DSP.
_DSP_PRODUCT_BITS = 9
# A factor of more bits may be too wide for one DSP.
_MOST_FACTOR_BITS = 17
# The levels of adders that a shallow pipeline has time for, between a product and its accumulator.
_MOST_UNREGISTERED_LEVELS = 4


@dataclass(frozen=True)
class Product:
    """One multiplier."""

    left: Datatype
    right: Datatype
    pipelining: Pipelining
    res_type: str = "auto"

    @property
    def widths(self) -> list[int]:
        """The narrower factor's first."""
        return sorted((self.left.bits, self.right.bits))

    @property
    def in_dsps(self) -> bool:
        is_worth_one = self.widths[0] > 1 and sum(self.widths) >= _DSP_PRODUCT_BITS
        return self.res_type == "dsp" or (self.res_type == "auto" and is_worth_one)

    @property
    def cycles(self) -> int:
        """A deep pipeline cuts wide factors into digits, or registers every other level of rows."""
        narrow, wide = self.widths
        if self.pipelining != Pipelining.DEEP:
            return int(self.pipelining == Pipelining.STANDARD)
        if self.in_dsps:
            return 4 if wide > _MOST_FACTOR_BITS else 1
        return max(ceil_div(address_bits(narrow), 2), 1)

    def cost(self, device: Device, cycles: int) -> Resources:
        if not self.in_dsps:
            return lut_product(device, self.widths[0], self.widths[1], cycles)
        left, right = (max(signed_bits(each), 2) for each in (self.left, self.right))
        return (wide_product if cycles > 1 else dsp_product)(device, left, right, cycles)


@dataclass(frozen=True)
class DotProducts:
    """The PE sums of a layer, each of `steps` steps of SIMD products, up to their totals.

    If the sums `share` their operands, their products can share DSPs. `delay` is the least number
    of registers before the multipliers.
    """

    spec: LayerSpec[Any]
    steps: int
    total: Datatype
    xnor: bool = False
    share: bool = True
    delay: int = 0

    @cached_property
    def product(self) -> Product:
        op = self.spec.op
        res_type = "lut" if self.xnor else op.res_type
        return Product(op.in_type, op.weight_type, self.spec.pipelining, res_type)

    @cached_property
    def packing(self) -> Packing:
        op = self.spec.op
        if not (op.dsp_block and self.share and self.product.in_dsps):
            return Packing()
        return packing_for(DSP_BLOCKS[op.dsp_block], op.in_type, op.weight_type, op.pe, op.simd)

    @property
    def _stage(self) -> int:
        """The cycles of a step that only a shallow pipeline does not register."""
        return int(self.product.pipelining > Pipelining.SHALLOW)

    @property
    def _delay(self) -> int:
        return self._stage * max(self.delay, self.product.pipelining == Pipelining.DEEP)

    @property
    def _is_paired(self) -> bool:
        return self.packing.pitch > sum(self.product.widths)

    @property
    def _is_offset(self) -> bool:
        return self.packing.lanes > 1 and is_twos_complement(self.product.right)

    @property
    def _tree_cycles(self) -> int:
        levels = address_bits(self.spec.op.simd) - self._is_paired
        if self.product.pipelining == Pipelining.SHALLOW:
            return 2 if levels > _MOST_UNREGISTERED_LEVELS else 0
        if self.product.pipelining == Pipelining.STANDARD:
            return ceil_div(levels, 2)
        return levels - (self.product.widths[1] == 1 and levels > 1)

    @property
    def _term_cycles(self) -> int:
        product = self._stage if self.packing.lanes > 1 else self.product.cycles
        return product + self._stage * self._is_paired + self._tree_cycles

    @property
    def _total_cycles(self) -> int:
        return int(self.product.pipelining == Pipelining.STANDARD)

    @property
    def latency(self) -> int:
        """From a sum's last step to its total: the operands' register, and then those within."""
        correction = self._stage * self._is_offset
        return 1 + self._delay + self._term_cycles + correction + self._total_cycles

    def check(self) -> None:
        spec, op = self.spec, self.spec.op
        spec.require_integers(op.in_type, op.weight_type, self.total)
        spec.require_choice("resType", op.res_type, MULTIPLIERS)
        if op.dsp_block:
            spec.require_choice(DSP_BLOCK, op.dsp_block, DSP_BLOCKS)
        if self.total.is_bipolar:
            raise spec.refusal("its sums are BIPOLAR", "give them an INT or UINT type")

    def parameters(self) -> Parameters:
        product, (lanes, pitch) = self.product, self.packing
        return {
            **number("IN", product.left),
            **number("WEIGHT", product.right),
            "PIPELINING": int(product.pipelining),
            "IN_DSPS": product.in_dsps,
            **({"PACKED": lanes, "PITCH": pitch} if lanes > 1 else {}),
        }

    def cost(self, device: Device) -> Resources:
        op, bits = self.spec.op, self.total.bits
        running = bits if self.steps > 1 else 0
        accumulators = Resources(
            adder_luts(device, running), running + bits * self._total_cycles
        ) * int(op.pe)
        operands = self.spec.input.width
        weights = op.pe * op.simd * op.weight_type.bits
        held = operands * (1 + self._delay) + weights * min(self._delay, 1)
        sums = self._packed_cost(device) if self.packing.lanes > 1 else self._lane_cost(device)
        return sums + accumulators + counter(self.steps) + Resources(5, held + 2 * self.latency)

    def _lane_cost(self, device: Device) -> Resources:
        op, product, cycles = self.spec.op, self.product, self._tree_cycles
        term, bits = product.cost(device, product.cycles), sum(product.widths)
        if self.xnor:
            term, bits = Resources(1, product.cycles), 1
        terms = int(op.simd)
        if product.in_dsps and product.cycles == 1 and DSP_BLOCKS[device.dsp_block].adds:
            # The first adders are the DSPs' own.
            terms, bits, cycles = ceil_div(terms, 2), bits + 1, min(cycles, address_bits(terms) - 1)
        lane: Resources = term * op.simd + adder_tree(device, terms, bits, self.total.bits, cycles)
        return lane * int(op.pe)

    def _packed_cost(self, device: Device) -> Resources:
        pe = int(self.spec.op.pe)
        op, (lanes, pitch), stage = self.spec.op, self.packing, self._stage
        values, total, simd = op.in_type.bits, self.total.bits, int(op.simd)
        groups, overlaps = ceil_div(pe, lanes), pitch < sum(self.product.widths)
        factor = (lanes - 1) * pitch + signed_bits(op.weight_type)
        cost: Resources = dsp_product(device, factor, signed_bits(op.in_type), stage) * (
            groups * simd
        )
        terms, bits = (ceil_div(simd, 2), pitch) if self._is_paired else (simd, pitch + overlaps)
        if self._is_paired and not DSP_BLOCKS[device.dsp_block].adds:
            cost += Resources(simd // 2, stage * terms) * (pitch * pe)
        cost += adder_tree(device, terms, bits, total, self._tree_cycles) * pe
        boundaries = pe - groups
        if overlaps:
            cost += Resources(2, 2 * stage) * (simd * boundaries)
        if self._is_offset:
            shared = values + address_bits(simd)
            cost += adder_tree(device, simd, values, shared, self._term_cycles)
            cost += Resources(simd + adder_luts(device, shared + 2)) * boundaries
            cost += Resources(0, stage * (bits + address_bits(terms))) * pe
        return cost
