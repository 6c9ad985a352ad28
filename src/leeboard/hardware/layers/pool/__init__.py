"""The maximum or the sum of each window."""

from collections.abc import Sequence

from leeboard.graph.datatypes import smallest_datatype
from leeboard.hardware.costs import counter, queue
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import Attrs, LayerSpec, Widths, narrowest
from leeboard.hardware.parts.kernel import Kernel, element
from leeboard.hardware.parts.parameters import Parameters, number, ordered
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.parts.pipelining import Pipelining
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.reductions import Pool
from leeboard.ops.ranges import Range

# Only this kernel sends a float that it has compared, and so turns the key back into its bits.
_SENT_FLOAT = """struct SentFloat : Float32 {
        static ap_uint<32> encode(int key) { return key < 0 ? 0x80000000u | -key : key; }
    }"""


class PoolSpec(LayerSpec[Pool]):
    """One beat of PE channels is sent for each window of taps."""

    op_class = Pool
    input_attributes = ("InputDataType",)

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(2 + self._delay, self.op.taps)

    @property
    def _delay(self) -> int:
        """Its input may come straight from a line buffer's block RAM."""
        return int(self.pipelining == Pipelining.DEEP)

    @property
    def _is_maximum(self) -> bool:
        return self.op.function == "MaxPool"

    def check(self) -> None:
        self.require_choice("Function", self.op.function, ("MaxPool", "QuantAvgPool"))
        if not (self._is_maximum and self.op.in_type == self.op.out_type):
            self.require_integers(self.op.in_type, self.op.out_type)

    def kernel(self) -> Kernel:
        op, maximum = self.op, self._is_maximum
        total = op.in_type
        if not maximum:
            total = smallest_datatype(total.min * op.taps, total.max * op.taps)
        output = element(op.out_type) if op.out_type.is_integer else _SENT_FLOAT
        types = {"Input": element(op.in_type), "Output": output, "Accumulator": element(total)}
        sizes = {"WINDOWS": self.output.beats, "TAPS": op.taps, "PE": op.pe}
        return Kernel(sizes | {"MAXIMUM": maximum, "SHIFT": 0 if maximum else op.shift}, types)

    def parameters(self) -> Parameters:
        op, maximum = self.op, self._is_maximum
        return {
            "PE": op.pe,
            "TAPS": op.taps,
            "MAXIMUM": maximum,
            "SHIFT": 0 if maximum else op.shift,
            **(ordered(op.in_type) if maximum else number("IN", op.in_type)),
            "IN_BIPOLAR": op.in_type.is_bipolar and not op.out_type.is_bipolar,
            "OUT_BITS": op.out_type.bits,
            "DELAY": self._delay,
            "QUEUE": self.pipeline.slots,
        }

    def schedule(self) -> Schedule:
        return self.pipeline.schedule(self.input.beats)

    def cost(self, device: Device) -> Resources:
        """A running maximum or sum for each lane, and a queue."""
        op = self.op
        bits = op.in_type.bits if self._is_maximum else op.shift + op.out_type.bits
        lanes, control = Resources(bits, bits) * op.pe, counter(op.taps) + Resources(3, 2)
        lanes += Resources(0, self._delay * (self.input.width + 2))
        return lanes + control + queue(device, self.output.width, self.pipeline.slots)

    def reading(self, datatypes: Sequence[str]) -> Attrs:
        passed_on = {"OutputDataType": datatypes[0]} if self._is_maximum else {}
        return {**super().reading(datatypes), **passed_on}

    def widths(self, result: Range) -> Widths:
        if self._is_maximum:
            return Widths()
        return Widths({"OutputDataType": narrowest(self.op.out_type, result.min, result.max).name})
