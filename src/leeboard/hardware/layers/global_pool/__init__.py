"""The sum of each channel over an image."""

from leeboard.hardware.costs import counter, pointer, queue, ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.hardware.parts.kernel import Kernel, element
from leeboard.hardware.parts.parameters import Parameters, number
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, indices
from leeboard.ops.finn.reductions import GlobalAccPool


class GlobalPoolSpec(LayerSpec[GlobalAccPool]):
    """The sums are sent while the image's last pixel is read."""

    op_class = GlobalAccPool
    fills_datatype = True

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(2, self.op.pixels if self.op.pe == self.op.channels else 1)

    def check(self) -> None:
        self.require_integers(self.op.in_type)

    def kernel(self) -> Kernel:
        op = self.op
        return Kernel(
            {"IMAGES": op.vectors[0], "PIXELS": op.pixels, "CHANNELS": op.channels, "PE": op.pe},
            {"Input": element(op.in_type), "Output": element(op.out_type)},
        )

    def parameters(self) -> Parameters:
        op = self.op
        return {
            "PE": op.pe,
            "FOLDS": op.channels // op.pe,
            "PIXELS": op.pixels,
            **number("IN", op.in_type),
            "OUT_BITS": op.out_type.bits,
            "QUEUE": self.pipeline.slots,
        }

    def schedule(self) -> Schedule:
        op, reads = self.op, indices(self.input.beats)
        starts = reads.reshape(-1, op.pixels, op.channels // op.pe)[:, -1].reshape(-1)
        waits = self.pipeline.waits(0, starts, 1, indices(len(starts)))
        return Schedule((len(reads), len(starts)), waits)

    def cost(self, device: Device) -> Resources:
        """An adder for each lane, and a memory of sums."""
        op = self.op
        folds, width = op.channels // op.pe, self.output.width
        sums = ram(device, width, folds, "distributed") if folds > 1 else Resources(0, width)
        sums += Resources(2 * width, self.input.width)
        control = counter(folds) + counter(op.pixels) + pointer(folds) + Resources(4, 4)
        return sums + control + queue(device, width, self.pipeline.slots)
