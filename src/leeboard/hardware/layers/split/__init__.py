"""Splitting a stream along the channels."""

import math

import numpy as np

from leeboard.hardware.costs import register, turns
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel, fold_count, part_list, vector_count
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import REGISTER, turn_places, turn_waits
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.plumbing import Split


class SplitSpec(LayerSpec[Split]):
    """The outputs take turns at one input register."""

    op_class = Split

    def check(self) -> None:
        if any(stream.lanes != self.op.simd for stream in self.op.out_streams):
            raise self.refusal("its streams differ in lanes", "give it ChannelsPerStream and SIMD")

    def kernel(self) -> Kernel:
        sizes = {"VECTORS": vector_count(self.input), "FOLDS": fold_count(self.input)}
        return Kernel(sizes, {"Parts": part_list(self.op.out_streams)})

    def parameters(self) -> Parameters:
        parts = tuple(map(fold_count, self.op.out_streams))
        return {"WIDTH": self.input.width, "OUTPUTS": len(parts), "BEATS": parts}

    def schedule(self) -> Schedule:
        parts, vectors = list(map(fold_count, self.op.out_streams)), math.prod(self.op.vectors)
        waits = turn_waits(1, parts, vectors)
        for track, places in enumerate(turn_places(parts, vectors), start=1):
            beats = indices(len(places))
            frames, successors = np.divmod(places + REGISTER.slots, self.input.beats)
            order = np.argsort(successors, kind="stable")
            waits += (
                Wait(track, beats, 0, places, REGISTER.latency),
                Wait(0, successors[order], track, (beats - frames * len(beats))[order], 1),
            )
        return Schedule(tuple(beats * vectors for beats in (sum(parts), *parts)), tuple(waits))

    def cost(self, device: Device) -> Resources:
        parts = list(map(fold_count, self.op.out_streams))
        return register(device, self.input.width) + turns(parts) + Resources(len(parts))
