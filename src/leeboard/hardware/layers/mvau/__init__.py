"""The matrix-vector unit, with or without fused thresholds."""

from leeboard.hardware.costs import counter, pointer, single_port_ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.dot_product import DotProductSpec
from leeboard.hardware.parts.kernel import Kernel, vector_count
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.matrix import MVAU

_IN, _OUT, _SUM = range(3)


class MvauSpec(DotProductSpec[MVAU]):
    """A vector is read while its first PE outputs are summed, and replayed for the others."""

    op_class = MVAU

    def kernel(self) -> Kernel:
        op = self.op
        sizes = {"MW": op.width, "MH": op.height, "SIMD": op.simd, "PE": op.pe}
        return self.sized_kernel(sizes | {"VECTORS": vector_count(self.input)})

    def parameters(self) -> Parameters:
        op = self.op
        return self.sized_parameters(
            {"MW": op.width, "MH": op.height, "PE": op.pe, "SIMD": op.simd}
        )

    def schedule(self) -> Schedule:
        """The inner track holds the last step of each sum."""
        op, stages = self.op, self.pipeline
        reads, steps, folds = self.input.beats, stages.spacing, op.height // op.pe
        if folds == 1:
            return stages.schedule(reads)
        results = indices(self.output.beats)
        first, replayed = results[::folds], results[results % folds > 0]
        vector_starts = indices(len(first)) * steps
        vector_ends = vector_starts + steps - 1
        waits = (
            Wait(_IN, vector_starts, _SUM, first - 1, 1),
            Wait(_IN, vector_ends, _OUT, first - stages.slots, 1),
            Wait(_SUM, first, _IN, vector_ends, 0),
            Wait(_SUM, replayed, _SUM, replayed - 1, steps),
            Wait(_SUM, replayed, _OUT, replayed - stages.slots, 1),
            Wait(_OUT, results, _SUM, results, stages.latency),
        )
        return Schedule((reads, len(results), len(results)), waits)

    def cost(self, device: Device) -> Resources:
        """The dot products, and a buffer that replays the input vector."""
        op, total = self.op, super().cost(device) + Resources(2)
        steps, folds, width = op.width // op.simd, op.height // op.pe, self.input.width
        if folds == 1:
            return total
        replay = single_port_ram(device, width, steps) + Resources(width, 1)
        return total + replay + pointer(steps) + counter(folds)
