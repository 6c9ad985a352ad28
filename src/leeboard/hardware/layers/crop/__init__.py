"""Dropping rows and columns at the edges of an image."""

import math

from leeboard.hardware.costs import counter, pointer, register
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import REGISTER
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, indices
from leeboard.ops.finn.rearranging import Crop


class CropSpec(LayerSpec[Crop]):
    """Pixels that are kept pass through a register. The others are dropped, and never wait."""

    op_class = Crop
    input_attributes = ("DataType",)

    @property
    def _sizes(self) -> dict[str, int]:
        op = self.op
        height, width = op.image[0] or 1, op.image[1]
        return {
            "FOLDS": op.channels // op.simd,
            "IN_H": height,
            "IN_W": width,
            "TOP": op.north,
            "LEFT": op.west,
            "OUT_H": height - op.north - op.south,
            "OUT_W": width - op.west - op.east,
        }

    def check(self) -> None:
        op, sizes = self.op, self._sizes
        margins = [op.north, op.west, op.south, op.east]
        if min(margins) < 0 or min(sizes["OUT_H"], sizes["OUT_W"]) < 1:
            raise self.refusal(
                f"it crops {margins} from an image of {list(op.image)}",
                "crop by 0 or more on each side, and keep at least one pixel",
            )

    def kernel(self) -> Kernel:
        return Kernel({"IMAGES": math.prod(filter(None, self.op.vectors)), **self._sizes})

    def parameters(self) -> Parameters:
        return {"WIDTH": self.input.width, **self._sizes}

    def schedule(self) -> Schedule:
        stream = self.input
        (beats,) = self.op.compute([indices(stream.size) // stream.lanes])
        kept = beats.reshape(-1, stream.lanes)[:, 0]
        return Schedule((stream.beats, len(kept)), REGISTER.waits(0, kept, 1, indices(len(kept))))

    def cost(self, device: Device) -> Resources:
        """A register, and the position in the image."""
        sizes = self._sizes
        position = counter(sizes["FOLDS"]) + pointer(sizes["IN_H"] + 1) + pointer(sizes["IN_W"] + 1)
        comparisons = Resources(position.flip_flops)
        return register(device, self.input.width) + position + comparisons
