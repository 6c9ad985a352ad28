"""Linear interpolation along one axis."""

import math

import numpy as np

from leeboard.hardware.costs import address_bits, counter, dsp_product, pointer, queue, ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import LayerSpec, Widths, narrowest
from leeboard.hardware.parts.kernel import STORAGE, Buffer, Kernel, element
from leeboard.hardware.parts.parameters import Parameters, number
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.own.interpolate import StreamingInterpolate
from leeboard.ops.ranges import Range

_IN, _OUT, _STEP = range(3)
# The memory, a register after it, the difference, the product, the sum and the queue.
_PIPELINE = Pipeline(6)


class InterpolateSpec(LayerSpec[StreamingInterpolate]):
    """A *line* is all that has one index along the axis. The newest two are kept, and the next is
    read while the first output that needs it is sent.
    """

    op_class = StreamingInterpolate

    @property
    def _length(self) -> int:
        return self.op.in_shape[self.op.axis]

    @property
    def _line_beats(self) -> int:
        return math.prod(self.op.in_shape[self.op.axis + 1 :]) // self.op.simd

    def check(self) -> None:
        op = self.op
        self.require_integers(op.in_type, op.out_type)
        ends = op.neighbours(self._length)[0][1, [0, -1]].tolist()
        if op.axis < 1 or op.step > op.denominator or ends != [0, self._length - 1]:
            raise self.refusal(
                "its outputs do not run from the first of its inputs to the last, skipping none",
                "enlarge along an axis other than the first",
            )
        if op.out_type.is_bipolar:
            raise self.refusal("its sums are BIPOLAR", "give them an INT or UINT type")

    @property
    def _sizes(self) -> dict[str, int]:
        op = self.op
        sizes = {"LANES": op.simd, "FOLDS": self._line_beats, "IN_LINES": self._length}
        grid = {"LEAD": -op.start, "STEP": op.step, "DENOMINATOR": op.denominator}
        return sizes | {"OUT_LINES": op.size} | grid

    def buffer_words(self) -> int:
        return 2 * self._line_beats

    def kernel(self) -> Kernel:
        op = self.op
        lines = (
            Buffer(name, self._line_beats, STORAGE[op.ram_style]) for name in ("older", "newer")
        )
        return Kernel(
            {"RUNS": math.prod(op.in_shape[: op.axis]), **self._sizes},
            {"Input": element(op.in_type), "Output": element(op.out_type)},
            buffers=tuple(lines),
        )

    def parameters(self) -> Parameters:
        op = self.op
        return {
            **self._sizes,
            **number("IN", op.in_type),
            "OUT_BITS": op.out_type.bits,
            "QUEUE": _PIPELINE.slots,
            "RAM_STYLE": op.ram_style,
        }

    def schedule(self) -> Schedule:
        """The inner track starts each output. Those that need a new line read it as they do."""
        steps, reads = indices(self.output.beats), indices(self.input.beats)
        is_new = np.diff(self.op.neighbours(self._length)[0][1], prepend=-1) > 0
        reading = steps.reshape(-1, len(is_new), self._line_beats)[:, is_new].reshape(-1)
        waits = (
            Wait(_IN, reads, _STEP, reading - 1, 1),
            Wait(_IN, reads, _OUT, reading - _PIPELINE.slots, 1),
            Wait(_STEP, reading, _IN, reads, 0),
            *_PIPELINE.waits(_STEP, steps, _OUT, steps),
        )
        return Schedule((len(reads), len(steps), len(steps)), waits)

    def cost(self, device: Device) -> Resources:
        """Two lines, and for each lane a difference, a product and a sum."""
        op, folds = self.op, self._line_beats
        bits, share = op.in_type.bits, address_bits(op.denominator + 1)
        sums = (op.denominator.bit_count() + 1) * op.out_type.bits
        lane = dsp_product(device, bits + 2, share + 1, 1) + Resources(
            3 * bits + sums, 5 * bits + sums
        )
        lines = ram(device, 2 * self.input.width, folds, op.ram_style)
        position = counter(folds) + pointer(folds) + counter(op.size) + counter(self._length)
        position += Resources(3 * share + 8, 5 * share + 12)
        return lane * op.simd + lines + position + queue(device, self.output.width, _PIPELINE.slots)

    def widths(self, result: Range) -> Widths:
        return Widths({"outputDataType": narrowest(self.op.out_type, result.min, result.max).name})
