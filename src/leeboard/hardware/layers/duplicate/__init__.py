"""A fork: one stream copied to several."""

from leeboard.hardware.costs import register
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import REGISTER
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, indices
from leeboard.ops.finn.plumbing import Duplicate


class DuplicateSpec(LayerSpec[Duplicate]):
    """Each output has its own register, so no reader waits for another's `ready`."""

    op_class = Duplicate

    def check(self) -> None:
        """Any stream can be copied."""

    def kernel(self) -> Kernel:
        return Kernel({"BEATS": self.input.beats})

    def parameters(self) -> Parameters:
        return {"WIDTH": self.input.width, "OUTPUTS": self.op.copies}

    def schedule(self) -> Schedule:
        beats, outputs = indices(self.input.beats), range(1, self.op.copies + 1)
        waits = tuple(wait for out in outputs for wait in REGISTER.waits(0, beats, out, beats))
        return Schedule((len(beats),) * (self.op.copies + 1), waits)

    def cost(self, device: Device) -> Resources:
        return register(device, self.input.width) * self.op.copies
