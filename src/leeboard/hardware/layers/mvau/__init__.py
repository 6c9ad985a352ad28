"""The matrix-vector unit, with or without fused thresholds."""

from leeboard.hardware.costs import counter, pointer, single_port_ram
from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.dot_product import DotProductSpec
from leeboard.hardware.parts.kernel import Kernel, vector_count
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipeline import Pipeline
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule, Wait, indices
from leeboard.ops.finn.matrix import MVAU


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
        return replaying_schedule(self.pipeline, self.input.beats, self.op.height // self.op.pe)

    def cost(self, device: Device) -> Resources:
        """The dot products, and a buffer that replays the input vector."""
        op = self.op
        replay = replay_cost(device, self.input.width, op.width // op.simd, op.height // op.pe)
        return super().cost(device) + replay


def replaying_schedule(stages: Pipeline, reads: int, folds: int, out: int = 1) -> Schedule:
    """Of vectors on track 0 that each give `folds` results on track `out`. Any track after that
    holds the last step of each sum.
    """
    steps, sums = stages.spacing, out + 1
    results = indices(reads // steps * folds)
    vector_starts = indices(reads // steps) * steps
    vector_ends = vector_starts + steps - 1
    if folds == 1:
        return Schedule((reads, len(results)), stages.waits(0, vector_ends, out, results))
    first, replayed = results[::folds], results[results % folds > 0]
    waits = (
        Wait(0, vector_starts, sums, first - 1, 1),
        Wait(0, vector_ends, out, first - stages.slots, 1),
        Wait(sums, first, 0, vector_ends, 0),
        Wait(sums, replayed, sums, replayed - 1, steps),
        Wait(sums, replayed, out, replayed - stages.slots, 1),
        Wait(out, results, sums, results, stages.latency),
    )
    return Schedule((reads, len(results), len(results)), waits)


def replay_cost(device: Device, width: int, steps: int, folds: int) -> Resources:
    if folds == 1:
        return Resources(2)
    replay = single_port_ram(device, width, steps) + Resources(width + 2, 1)
    return replay + pointer(steps) + counter(folds)
