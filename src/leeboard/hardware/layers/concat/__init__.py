"""Joining streams along the channels."""

import math
from collections.abc import Sequence

from leeboard.hardware.costs import multiplexer_luts, register, turns
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import Attrs, LayerSpec
from leeboard.hardware.parts.kernel import Kernel, element, fold_count, part_list, vector_count
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipeline import REGISTER, turn_places, turn_waits
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, indices
from leeboard.ops.finn.plumbing import Concat


class ConcatSpec(LayerSpec[Concat]):
    """The inputs take turns at one output register."""

    op_class = Concat
    input_attributes = ("inputDataTypes",)

    def check(self) -> None:
        if len(set(self.op.in_types)) > 1:
            self.require_integers(*self.op.in_types)
        if any(stream.lanes != self.op.simd for stream in self.op.in_streams):
            raise self.refusal("its streams differ in lanes", "give it ChannelsPerStream and SIMD")

    def kernel(self) -> Kernel:
        op, whole = self.op, self.output
        if not op.out_type.is_integer:
            # Floats are only moved, so their bits will do.
            op = op.with_attrs(**self.reading(["UINT32"] * len(op.parts)))
        return Kernel(
            {"VECTORS": vector_count(whole), "FOLDS": fold_count(whole), "SIMD": op.simd},
            {"Parts": part_list(op.in_streams), "Output": element(op.out_type)},
        )

    def parameters(self) -> Parameters:
        op = self.op
        return {
            "LANES": op.simd,
            "INPUTS": len(op.parts),
            "BEATS": tuple(map(fold_count, op.in_streams)),
            "IN_BITS": tuple(each.bits for each in op.in_types),
            "IN_SIGNED": tuple(is_twos_complement(each) for each in op.in_types),
            "IN_BIPOLAR": tuple(each.is_bipolar and each != op.out_type for each in op.in_types),
            "IN_WIDTH": sum(stream.width for stream in op.in_streams),
            "OUT_BITS": op.out_type.bits,
        }

    def schedule(self) -> Schedule:
        parts, vectors = list(map(fold_count, self.op.in_streams)), math.prod(self.op.vectors)
        waits = turn_waits(0, parts, vectors)
        for track, places in enumerate(turn_places(parts, vectors)):
            waits += REGISTER.waits(track, indices(len(places)), len(parts), places)
        return Schedule(tuple(beats * vectors for beats in (*parts, sum(parts))), tuple(waits))

    def cost(self, device: Device) -> Resources:
        width, parts = self.output.width, list(map(fold_count, self.op.in_streams))
        multiplexer = Resources(multiplexer_luts(device, width, len(parts)))
        return register(device, width) + turns(parts) + multiplexer

    def reading(self, datatypes: Sequence[str]) -> Attrs:
        return dict.fromkeys(self.input_attributes, tuple(datatypes))
