"""Zero padding of an image."""

from leeboard.hardware.costs import counter, pointer, register
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import REGISTER, earlier
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.image import Padding

_SIDES = ("TOP", "LEFT", "BOTTOM", "RIGHT")


class PaddingSpec(LayerSpec[Padding]):
    """Pixels wait in an input register while zeros are sent. A frame starts with a pixel."""

    op_class = Padding
    styles = ("rtl",)

    def check(self) -> None:
        if self.op.in_type.is_bipolar and any(self.op.pads):
            raise self.refusal("BIPOLAR has no zero to pad with", "widen its input to TERNARY")

    def kernel(self) -> Kernel:
        op = self.op
        sizes = {"HEIGHT": op.image[0], "WIDTH": op.image[1], "FOLDS": op.channels // op.simd}
        return Kernel(sizes | dict(zip(_SIDES, op.pads)))

    def parameters(self) -> Parameters:
        op = self.op
        beat = {"WIDTH": self.input.width, "FOLDS": op.channels // op.simd}
        return {**beat, "IN_H": op.image[0], "IN_W": op.image[1], **dict(zip(_SIDES, op.pads))}

    def schedule(self) -> Schedule:
        (height, width), (top, left, _, _) = self.op.image, self.op.pads
        writes = self.output.beats
        grid = indices(writes).reshape(*self.op.out_image, -1)
        places = grid[top : top + height, left : left + width].reshape(-1)
        reads = indices(len(places))
        waits = (
            Wait(1, indices(1), 0, indices(1), REGISTER.latency),
            Wait(1, places, 0, reads, REGISTER.latency),
            Wait(0, reads, 1, earlier(places, writes, REGISTER.slots), 1),
        )
        return Schedule((len(reads), writes), waits)

    def cost(self, device: Device) -> Resources:
        """A register, a gate for each bit, and the position in the padded image."""
        op, width = self.op, self.input.width
        position = sum((pointer(n + 1) for n in op.out_image), counter(op.channels // op.simd))
        return register(device, width) + position + Resources(width + position.flip_flops)
