"""The line buffer that turns an image into windows."""

from leeboard.hardware.devices.device import Device
from leeboard.hardware.layers.spec import ScanSpec
from leeboard.hardware.parts import parallel_window
from leeboard.hardware.parts.kernel import STORAGE, Buffer, Kernel
from leeboard.hardware.parts.line_buffer import Loop, Scan
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.image import SlidingWindow


class SlidingWindowSpec(ScanSpec[SlidingWindow]):
    """Windows are read from a line buffer while the input fills it, between frames too.

    A `parallel_window` is sent in one beat, from the ends of delay lines.
    """

    op_class = SlidingWindow
    styles = ("rtl",)
    input_attributes = ("inputDataType", "outputDataType")

    @property
    def scan(self) -> Scan:
        op, pixel = self.op, self.op.channels // self.op.simd
        pitches = op.image[1] * pixel, pixel
        windows = [Loop(n, step * gap) for n, step, gap in zip(op.out_image, op.stride, pitches)]
        taps = [Loop(n, step * gap) for n, step, gap in zip(op.kernel, op.dilation, pitches)]
        inner = (Loop(pixel, 1), *taps) if op.depthwise else (*taps, Loop(pixel, 1))
        return Scan(self.input.beats, tuple(windows), inner, spare=self.spare_words)

    def check(self) -> None:
        op = self.op
        if op.parallel_window and op.simd < op.least_parallel_simd:
            problem = f"parallel_window is set, but it takes only {op.simd} channels a cycle"
            raise self.refusal(problem, f"set SIMD to {op.channels}, or parallel_window to 0")
        if op.in_type != op.out_type:
            problem = f"it reads {op.in_type}, but sends {op.out_type}"
            raise self.refusal(problem, "give both the same type")
        op.require_fitting_windows()

    def buffer_words(self) -> int:
        op = self.op
        return sum(parallel_window.delays(op)) if op.parallel_window else super().buffer_words()

    def schedule(self) -> Schedule:
        return parallel_window.schedule(self.op) if self.op.parallel_window else super().schedule()

    def cost(self, device: Device) -> Resources:
        op = self.op
        return parallel_window.cost(op, device) if op.parallel_window else super().cost(device)

    def kernel(self) -> Kernel:
        op = self.op
        sizes = {"HEIGHT": op.image[0], "WIDTH": op.image[1], "FOLDS": op.channels // op.simd}
        sizes |= _by_axis(
            KERNEL=op.kernel, STRIDE=op.stride, DILATION=op.dilation, OUT=op.out_image
        )
        if op.parallel_window:
            return Kernel(sizes | dict(zip(("ALONG", "DOWN"), parallel_window.gaps(op))))
        lines = Buffer("lines", self._kernel_pixels() * sizes["FOLDS"], STORAGE[op.ram_style])
        return Kernel(sizes | {"DEPTHWISE": op.depthwise}, buffers=(lines,))

    def _kernel_pixels(self) -> int:
        """The extent of a window, and room to fetch the next one while this one is sent."""
        op, (height, width) = self.op, self.op.image
        extent = (op.kernel[0] - 1) * op.dilation[0] * width + (op.kernel[1] - 1) * op.dilation[1]
        ahead = op.stride[1]
        if op.out_image[0] > 1:
            ahead = max(ahead, op.stride[0] * width - (op.out_image[1] - 1) * op.stride[1])
        return min(extent + 1 + ahead, height * width)

    def parameters(self) -> Parameters:
        op = self.op
        return {
            "WIDTH": self.input.width,
            "FOLDS": op.channels // op.simd,
            **_by_axis(IN=op.image, OUT=op.out_image),
            **_by_axis(KERNEL=op.kernel, STRIDE=op.stride, DILATION=op.dilation),
            "DEPTHWISE": op.depthwise,
            "PARALLEL": op.parallel_window,
            "REGISTERED": self.is_registered,
            "BUFFER_WORDS": self.buffer_words(),
            "RAM_STYLE": op.ram_style,
        }


def _by_axis(**pairs: tuple[int, int]) -> dict[str, int]:
    return {f"{name}_{axis}": n for name, pair in pairs.items() for axis, n in zip("HW", pair)}
