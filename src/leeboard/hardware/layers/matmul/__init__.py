"""The product of two streams, of which the second is held as matrices."""

from collections.abc import Sequence

from leeboard.hardware.costs import address_bits, counter, queue, ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.mvau import replay_cost, replaying_schedule
from leeboard.hardware.layers.products import MULTIPLIERS, DotProducts
from leeboard.hardware.layers.spec import Attrs, LayerSpec, Widths, narrowest
from leeboard.hardware.parts.kernel import Kernel, element
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.own.matmul import StreamingMatMul
from leeboard.ops.ranges import Range

_LEFT, _RIGHT, _OUT, _SUM = range(4)


class MatMulSpec(LayerSpec[StreamingMatMul]):
    """A matrix unit that loads the matrices of one batch while it uses those of the one before."""

    op_class = StreamingMatMul
    styles = ("rtl", "hls")
    input_attributes = ("inputDataType", "weightDataType")

    @property
    def products(self) -> DotProducts:
        """A matrix unit's, with a register after the memory."""
        return DotProducts(self, self.op.width // self.op.simd, self.op.out_type, delay=1)

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.products.latency + 1, self.products.steps)

    @property
    def _sizes(self) -> dict[str, int]:
        op = self.op
        matrices = {"HEADS": op.heads, "MW": op.width, "MH": op.height, "TRANSPOSED": op.transposed}
        return {"ROWS": op.rows, **matrices, "PE": op.pe, "SIMD": op.simd}

    def check(self) -> None:
        self.products.check()

    def kernel(self) -> Kernel:
        op = self.op
        types = {"Input": op.in_type, "Weight": op.weight_type, "Output": op.out_type}
        spelt = {name: element(datatype) for name, datatype in types.items()}
        spelt["Multiplier"] = MULTIPLIERS[op.res_type]
        return Kernel({"BATCHES": op.batches, **self._sizes}, spelt)

    def parameters(self) -> Parameters:
        op = self.op
        return {
            **self._sizes,
            **self.products.parameters(),
            "OUT_BITS": op.out_type.bits,
            "QUEUE": self.pipeline.slots,
            "RAM_STYLE": op.ram_style,
        }

    def schedule(self) -> Schedule:
        op, batches = self.op, indices(self.op.batches)
        (left, right), folds = op.in_streams, op.height // op.pe
        unit = replaying_schedule(self.pipeline, left.beats, folds, _OUT)
        reads, loads = left.beats // op.batches, right.beats // op.batches
        # A batch's last step frees its half of the memory for the next but one.
        track, events = (_LEFT, reads) if folds == 1 else (_SUM, self.output.beats // op.batches)
        waits = (
            Wait(_LEFT, batches * reads, _RIGHT, (batches + 1) * loads - 1, 1),
            Wait(_RIGHT, batches * loads, track, (batches - 1) * events - 1, 1),
        )
        return Schedule((left.beats, right.beats, *unit.lengths[1:]), (*unit.waits, *waits))

    def cost(self, device: Device) -> Resources:
        op, right = self.op, self.op.in_streams[1]
        steps, folds, banks = (
            op.width // op.simd,
            op.height // op.pe,
            op.pe * op.simd // right.lanes,
        )
        words = op.heads * steps * folds
        total = self.products.cost(device) + queue(device, self.output.width, self.pipeline.slots)
        total += (ram(device, right.width, 2 * words, op.ram_style) + Resources(1)) * banks
        counters = map(counter, (steps, folds, op.heads, banks, banks, words, op.rows))
        addresses = Resources(5 * address_bits(2 * words) + 12, 3 * address_bits(2 * words) + 4)
        return sum(
            counters, total + addresses + replay_cost(device, self.input.width, steps, folds)
        )

    def counts(self) -> dict[str, int]:
        narrow, wide = sorted((self.op.in_type.bits, self.op.weight_type.bits))
        return {f"op_mac_{narrow}bx{wide}b": self.output.size * self.op.width}

    def reading(self, datatypes: Sequence[str]) -> Attrs:
        return dict(zip(self.input_attributes, datatypes))

    def widths(self, result: Range) -> Widths:
        return Widths({"outputDataType": narrowest(self.op.out_type, result.min, result.max).name})
