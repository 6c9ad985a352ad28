"""Thresholds that stand alone."""

from leeboard.hardware.costs import queue
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.activation import Activation
from leeboard.hardware.layers.requantising import Requantising
from leeboard.hardware.layers.spec import Attrs, ConstantInput, LayerSpec, Widths
from leeboard.hardware.parts.kernel import Kernel, element, vector_count
from leeboard.hardware.parts.parameters import Parameters, ordered
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.matrix import Thresholding
from leeboard.ops.ranges import Range


class ThresholdingSpec(LayerSpec[Thresholding]):
    """One beat is sent for each that is read."""

    op_class = Thresholding
    styles = ("rtl", "hls")
    thresholds = ConstantInput(1)

    @property
    def activation(self) -> Activation | Requantising:
        return self._search.as_styled()

    @property
    def _search(self) -> Activation:
        op = self.op
        return Activation(self, self.thresholds, op.in_type, op.out_type, op.bias, op.ram_style)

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

    def variants(self) -> list[Attrs]:
        return self._search.variants()

    def parameters(self) -> Parameters:
        return {
            "PE": self.op.pe,
            **ordered(self.op.in_type),
            "QUEUE": self.pipeline.slots,
            "RAM_STYLE": self.op.ram_style,
            **self.activation.parameters(),
        }

    def memory_files(self) -> dict[str, bytes]:
        return self.activation.memory_files()

    def schedule(self) -> Schedule:
        return self.pipeline.schedule(self.input.beats)

    def cost(self, device: Device) -> Resources:
        op = self.op
        # A float is turned into an integer key that has the same order.
        keys = Resources(0 if op.in_type.is_integer else self.input.width)
        results = queue(device, self.output.width, self.pipeline.slots)
        return self.activation.cost(device, op.ram_style) + keys + results

    def counts(self) -> dict[str, int]:
        return {f"param_threshold_{self.op.threshold_type.bits}b": self.thresholds.size}

    def widths(self, result: Range) -> Widths:
        if not (compared := self.op.in_type).is_integer:
            return Widths()
        table, datatype = self._search.clipped(compared.min, compared.max)
        return Widths({"weightDataType": datatype.name}, {"thresholds": (table, datatype)})
