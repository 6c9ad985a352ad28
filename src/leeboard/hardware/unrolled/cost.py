"""What the logic of an unrolled layer costs, from its constants."""

import math
from functools import cache

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import comparator_luts, queue, rom
from leeboard.hardware.devices.device import Device
from leeboard.hardware.resources import Resources
from leeboard.hardware.unrolled.adders import block_terms
from leeboard.hardware.unrolled.logic import Logic, Product, Search, digit_counts
from leeboard.hardware.unrolled.netlist import Tally
from leeboard.ops.fixed_point import Requantiser, magnitude_bits

# Folding prices every layer unrolled. Up to so many digits it has the time to find the adders.
_MOST_DIGITS_COUNTED = 700


def logic_cost(device: Device, logic: Logic, slots: int) -> Resources:
    """With a queue of `slots`, or with none."""
    width, latency = logic.channels * logic.sent.bits, logic.latency
    handshakes = queue(device, width, slots) if slots else Resources(2 * latency, width)
    total = handshakes + Resources(0, latency)
    sum_bits = logic.read.bits
    if product := logic.product:
        reach = np.abs(product.matrix).sum(axis=0, dtype=float)[product.digits > 0]
        sum_bits += math.ceil(np.log2(reach).mean()) if len(reach) else 0
        total += _adders(device, product.tally(logic, _tally))
    if logic.has_sums:
        # A constant's ones take an inverter each, where the carry chain is not made of LUTs.
        each = sum_bits + device.chain_luts // 2 if device.chain_luts else sum_bits / 2
        total += Resources(round(each * logic.channels))
    if isinstance(function := logic.activation, Search):
        total += _search(device, function, logic, sum_bits)
    elif function:
        total += _requantiser(device, function, logic, sum_bits)
    return total


def _adders(device: Device, tally: Tally) -> Resources:
    luts = tally.chain_bits if device.chain_luts else tally.gates
    return Resources(round(luts), round(tally.registers))


def _tally(product: Product, logic: Logic) -> Tally:
    """Counted, or for a large matrix from a curve that was fitted to random ones."""
    digits, bits = int(product.digits.sum()), logic.read.bits
    if digits <= _MOST_DIGITS_COUNTED:
        return logic.tally()
    rows, columns = int(product.matrix.any(axis=1).sum()), int((product.digits > 0).sum())
    places = magnitude_bits(product.matrix)
    # About how often a given pair of terms comes up, and how many others a term is compared with.
    repeats = digits**2 / (rows**2 * columns * places)
    compared = min(digits / columns, block_terms(digits))
    adders = (digits - columns) * (1 + 24 * repeats) ** -0.08 * compared**-0.04
    cuts = [n + 1 for n in range(logic.depth) if logic.stages[n + 1] > logic.stages[n]]
    registers = sum((columns + 0.77 * adders * 1.53**-n) * (bits + n - 0.75) for n in cuts)
    return Tally(
        adders * (bits + 0.75 + places / 10), adders * (bits + 2.4 + places / 8), registers
    )


def _held(logic: Logic, steps: int) -> int:
    """The registers that lie before each of the last `steps` of the logic."""
    return logic.stages[-1] - logic.stages[max(len(logic.stages) - 1 - steps, 0)]


def _search(device: Device, search: Search, logic: Logic, sum_bits: int) -> Resources:
    bits, levels = search.compared.bits, logic.sent.bits
    bits = min(bits, sum_bits) if logic.product else bits
    lane = Resources(0 if search.compared.is_integer else bits + 8)
    lane += Resources(0, (bits + levels // 2) * _held(logic, levels + 2))
    keys = search.keys[:: max(len(search.keys) // 8, 1)]
    for level in range(levels):
        gap = 2 ** (levels - level)
        lane += _search_step(device, bits, *_table_bits(keys[:, gap // 2 - 1 :: gap], bits), level)
    return lane * logic.channels + Resources(memory_bits=search.keys.size * (bits + 1))


def _table_bits(keys: Array, bits: int) -> tuple[int, int]:
    """In how many bits the keys of a row differ, and in how many distinct ways, on average."""
    places = np.arange(min(bits, 63))[:, None]
    changes = (keys ^ keys[:, :1]).astype(np.int64)[:, None] >> places & 1
    columns = [[each.tobytes() for each in row if each.any()] for row in changes]
    varied, distinct = sum(map(len, columns)), sum(len(set(row)) for row in columns)
    return round(varied / len(keys)), round(distinct / len(keys))


@cache
def _search_step(device: Device, bits: int, varied: int, distinct: int, level: int) -> Resources:
    """Only the bits that vary are looked up, and those that vary alike only once. A table fits
    into the LUT that feeds the carry chain, if there is such a LUT and it has the inputs.
    """
    has_room = level < (2 if device.chain_luts else device.lut_inputs)
    table = 0 if has_room else rom(device, distinct, 1 << level, "distributed").luts
    if device.chain_luts:
        compared = bits if level < 2 else max(comparator_luts(device, bits), bits)
        return Resources(table + compared + device.chain_luts)
    return Resources(table + varied + round(0.35 * (bits - varied)))


def _requantiser(device: Device, function: Requantiser, logic: Logic, sum_bits: int) -> Resources:
    factors, channels = np.array(logic.multipliers, dtype=object), logic.channels
    adders = 0.85 * np.maximum(digit_counts(factors) - 1, 0).sum()
    scaling = adders * (sum_bits + (device.chain_luts + 2 if device.chain_luts else 0))
    bits = sum_bits + magnitude_bits(factors) - 1
    kept, sent = max(bits - function.shift, logic.sent.bits) + 1, logic.sent.bits
    lane = sent + kept // device.lut_inputs + (bits - sum_bits) // (1 if device.chain_luts else 2)
    if function.carries or function.offset:
        lane += function.shift // (device.lut_inputs - 1) + (kept if device.chain_luts else 2)
    steps = len(logic.stages) - logic.depth - 1
    return Resources(round(scaling) + lane * channels, bits * channels * _held(logic, steps))
