"""Nearest-neighbour upsampling by whole factors."""

from leeboard.hardware.layers.spec import ScanSpec
from leeboard.hardware.parts.kernel import STORAGE, Buffer, Kernel
from leeboard.hardware.parts.line_buffer import Loop, Scan
from leeboard.hardware.parts.parameters import Parameters
from leeboard.ops.finn.image import Upsample


class UpsampleSpec(ScanSpec[Upsample]):
    """A row is replayed from a line buffer; where rows are not repeated, only a pixel is kept."""

    op_class = Upsample

    @property
    def _factors(self) -> tuple[int, int]:
        return self.op.out_height // self.op.in_height, self.op.out_width // self.op.in_width

    @property
    def scan(self) -> Scan:
        op, (down, across) = self.op, self._factors
        pixel, words = op.channels // op.simd, self.input.beats
        rows, columns = Loop(op.in_height, op.in_width * pixel), Loop(op.in_width, pixel)
        copies = Loop(across, 0), Loop(pixel, 1)
        if down == 1:
            return Scan(words, (rows, columns), copies, spare=self.spare_words)
        return Scan(words, (rows,), (Loop(down, 0), columns, *copies), spare=self.spare_words)

    def check(self) -> None:
        op = self.op
        if op.out_height % op.in_height or op.out_width % op.in_width:
            raise self.refusal(
                f"it scales by a fraction, from {op.in_height}x{op.in_width} pixels to "
                f"{op.out_height}x{op.out_width}",
                "upsample by whole factors",
            )

    def kernel(self) -> Kernel:
        op, (down, across), folds = self.op, self._factors, self.op.channels // self.op.simd
        sizes = {"HEIGHT": op.batch * op.in_height, "WIDTH": op.in_width, "FOLDS": folds}
        line = Buffer("line", folds * (op.in_width if down > 1 else 1), STORAGE[op.ram_style])
        return Kernel(sizes | {"FACTOR_H": down, "FACTOR_W": across}, buffers=(line,))

    def parameters(self) -> Parameters:
        op, (down, across) = self.op, self._factors
        return {
            "WIDTH": self.input.width,
            "FOLDS": op.channels // op.simd,
            "IN_H": op.in_height,
            "IN_W": op.in_width,
            "SCALE_H": down,
            "SCALE_W": across,
            "REGISTERED": self.is_registered,
            "BUFFER_WORDS": self.buffer_words(),
            "RAM_STYLE": op.ram_style,
        }
