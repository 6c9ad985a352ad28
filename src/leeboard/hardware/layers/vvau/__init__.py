"""The vector-vector unit of a depthwise convolution."""

from leeboard.hardware.layers.dot_product import DotProductSpec
from leeboard.hardware.parts.kernel import Kernel, vector_count
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.base import Fold
from leeboard.ops.finn.matrix import VVAU


class VvauSpec(DotProductSpec[VVAU]):
    """One beat of PE channels is sent for each window, which is read one tap a cycle."""

    op_class = VVAU

    @classmethod
    def free_folds(cls, op: VVAU) -> tuple[Fold, ...]:
        return tuple(fold for fold in op.folds if fold.attribute == "PE")

    def check(self) -> None:
        if self.op.simd != 1:
            problem = f"it takes one tap a cycle, and SIMD is {self.op.simd}"
            raise self.refusal(problem, "set SIMD to 1, and raise PE instead")
        super().check()

    @property
    def _sizes(self) -> dict[str, int]:
        return {"CHANNELS": self.op.channels, "TAPS": self.op.taps, "PE": self.op.pe}

    def kernel(self) -> Kernel:
        return self.sized_kernel(self._sizes | {"PIXELS": vector_count(self.input)})

    def parameters(self) -> Parameters:
        return self.sized_parameters(self._sizes)

    def schedule(self) -> Schedule:
        return self.pipeline.schedule(self.input.beats)
