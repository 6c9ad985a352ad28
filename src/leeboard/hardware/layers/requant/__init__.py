"""A requantiser that stands alone."""

from functools import cached_property

from leeboard.hardware.costs import queue
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.requantising import Requantising
from leeboard.hardware.layers.spec import ConstantInput, LayerSpec
from leeboard.hardware.parts.kernel import Kernel, element, vector_count
from leeboard.hardware.parts.parameters import Parameters, is_twos_complement
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.normalising import Requant


class RequantSpec(LayerSpec[Requant]):
    """One beat is sent for each that is read."""

    op_class = Requant
    styles = ("rtl", "hls")
    scale, bias, low, high = (ConstantInput(slot) for slot in range(1, 5))

    @cached_property
    def activation(self) -> Requantising:
        op = self.op
        limits = (self.low, self.high) if len(op.node.inputs) > 3 else ()
        function = self.remembered(1, lambda: op.requantiser((self.scale, self.bias, *limits)))
        return Requantising(self, function, op.in_type, op.out_type)

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(1 + self.activation.latency)

    def check(self) -> None:
        self.activation.check()

    def kernel(self) -> Kernel:
        op = self.op
        sizes = {"CHANNELS": op.channels, "PE": op.pe, "VECTORS": vector_count(self.input)}
        types = {"Input": element(op.in_type), "Output": element(op.out_type)}
        return self.activation.added_to(Kernel(sizes, types), op.ram_style)

    def rom_widths(self) -> dict[str, int]:
        return self.activation.rom_widths()

    def parameters(self) -> Parameters:
        return {
            "PE": self.op.pe,
            "IN_BITS": self.op.in_type.bits,
            "IN_SIGNED": is_twos_complement(self.op.in_type),
            "QUEUE": self.pipeline.slots,
            "RAM_STYLE": self.op.ram_style,
            **self.activation.parameters(),
        }

    def memory_files(self) -> dict[str, bytes]:
        return self.activation.memory_files()

    def schedule(self) -> Schedule:
        return self.pipeline.schedule(self.input.beats)

    def cost(self, device: Device) -> Resources:
        results = queue(device, self.output.width, self.pipeline.slots)
        return self.activation.cost(device, self.op.ram_style) + results
