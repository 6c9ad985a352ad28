"""A row is replayed from a line buffer; where rows are not repeated, only a pixel is held."""

from leeboard.hardware.rtl.line_buffer import Loop, Scan
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.image import Upsample
from leeboard.support.errors import LeeboardError


def scan(op: Upsample) -> Scan:
    if op.out_height % op.in_height or op.out_width % op.in_width:
        raise LeeboardError(
            f"node {op.node.label}: {op.in_height}x{op.in_width} pixels cannot become "
            f"{op.out_height}x{op.out_width} by repeating each a whole number of times",
            "upsample by whole factors",
        )
    pixel, words = op.channels // op.simd, op.in_streams[0].beats
    rows, columns = Loop(op.in_height, op.in_width * pixel), Loop(op.in_width, pixel)
    copies = Loop(op.out_width // op.in_width, 0), Loop(pixel, 1)
    if op.out_height == op.in_height:
        return Scan(words, (rows, columns), copies)
    return Scan(words, (rows,), (Loop(op.out_height // op.in_height, 0), columns, *copies))


def buffer_words(op: Upsample) -> int:
    """The size of the line buffer, in beats of the input."""
    return scan(op).buffer_words()


def schedule(op: Upsample) -> Schedule:
    return scan(op).schedule()
