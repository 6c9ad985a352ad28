"""Regrouping a stream into beats of another width."""

import math
from functools import cache

import numpy as np

from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Indices, Schedule, Wait, indices
from leeboard.ops.finn.plumbing import WidthConverter


class WidthConverterSpec(LayerSpec[WidthConverter]):
    """A shift register of units, the widest piece that divides both beats."""

    op_class = WidthConverter
    styles = ("rtl", "hls")
    input_attributes = ("dataType",)

    def check(self) -> None:
        op = self.op
        if any(stream.size % stream.lanes for stream in (*op.in_streams, *op.out_streams)):
            problem = f"{list(op.shape)} is no whole number of beats on both sides"
            raise self.refusal(problem, "give it widths that divide a frame")

    def kernel(self) -> Kernel:
        op = self.op
        return Kernel({"CHUNK_BITS": math.gcd(op.in_width, op.out_width), "CYCLES": op.cycles})

    def parameters(self) -> Parameters:
        read, sent = self.op.in_width, self.op.out_width
        unit = math.gcd(read, sent)
        return {"UNIT_BITS": unit, "IN_UNITS": read // unit, "OUT_UNITS": sent // unit}

    def schedule(self) -> Schedule:
        op = self.op
        reads, writes = self.input.beats, self.output.beats
        waits = (
            _wait(1, indices(writes + 1) * op.out_width, op.in_width),
            _wait(0, indices(reads + 1) * op.in_width - buffer_bits(op), op.out_width),
        )
        return Schedule((reads, writes), waits)

    def cost(self, device: Device) -> Resources:
        return _shifter(device, self.op.in_type.bits, self.input.lanes, self.output.lanes)


def buffer_bits(op: WidthConverter) -> int:
    """The least size of its register with which the narrower side never idles."""
    widths = op.in_width, op.out_width
    return sum(widths) + min(widths) - math.gcd(*widths)


def converter_cost(device: Device, bits: int, sent_lanes: int, received_lanes: int) -> Resources:
    """What it takes to join two ends of a link: nothing, if they agree."""
    if sent_lanes == received_lanes:
        return Resources()
    return _shifter(device, bits, sent_lanes, received_lanes)


@cache
def _shifter(device: Device, bits: int, sent_lanes: int, received_lanes: int) -> Resources:
    """A shift register that a beat can be written into at any place."""
    common = math.gcd(sent_lanes, received_lanes)
    sent, received, unit_bits = sent_lanes // common, received_lanes // common, common * bits
    units = sent + received + min(sent, received) - 1
    places, shifted = units - sent + 1, units - received
    # Each source of a bit takes about four inputs of a LUT; a bit with one source needs none.
    sources = shifted + (places * sent if sent > 1 else shifted)
    count_bits = units.bit_length()
    luts = 4 * sources * unit_bits // device.lut_inputs + places + 4 * count_bits
    return Resources(luts, units * unit_bits + count_bits)


def _wait(track: int, bits: Indices, width: int) -> Wait:
    """Beat k waits until `bits[k + 1]` have crossed the other port, in beats of `width`."""
    after = (bits - 1) // width
    events = np.flatnonzero(np.diff(after))
    return Wait(track, events, 1 - track, after[events + 1], 1)
