"""A fork: one stream copied to several."""

from leeboard.hardware.costs import register
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import REGISTER, indices
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.plumbing import Duplicate


class DuplicateSpec(LayerSpec[Duplicate]):
    """Each output has its own register, so no reader waits for another's `ready`."""

    op_class = Duplicate
    styles = ("hls",)
    input_attributes = ("inputDataType",)

    def check(self) -> None:
        """Any stream can be copied."""

    def kernel(self) -> Kernel:
        return Kernel({"BEATS": self.op.in_streams[0].beats})

    def parameters(self) -> Parameters:
        return {"WIDTH": self.op.in_streams[0].width, "OUTPUTS": self.op.copies}

    def schedule(self) -> Schedule:
        beats, outputs = indices(self.op.in_streams[0].beats), range(1, self.op.copies + 1)
        waits = tuple(wait for out in outputs for wait in REGISTER.waits(0, beats, out, beats))
        return Schedule((len(beats),) * (self.op.copies + 1), waits)

    def cost(self, device: Device) -> Resources:
        return register(device, self.op.in_streams[0].width) * self.op.copies
