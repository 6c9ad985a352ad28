"""The vector-vector unit of a depthwise convolution."""

from leeboard.hardware.layers.dot_product import DotProductSpec
from leeboard.hardware.parts.kernel import Kernel, vector_count
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.matrix import VVAU


class VvauSpec(DotProductSpec[VVAU]):
    """One beat of PE channels is sent for each window, which is read SIMD taps a cycle."""

    op_class = VVAU
    shares_operands = False

    @property
    def _sizes(self) -> dict[str, int]:
        op = self.op
        return {"CHANNELS": op.channels, "TAPS": op.taps, "PE": op.pe, "SIMD": op.simd}

    def kernel(self) -> Kernel:
        return self.sized_kernel(self._sizes | {"PIXELS": vector_count(self.input)})

    def parameters(self) -> Parameters:
        return self.sized_parameters(self._sizes)

    def schedule(self) -> Schedule:
        return self.pipeline.schedule(self.input.beats)
