"""The sums are sent while the image's last pixel is read."""

from leeboard.hardware.rtl.pipeline import Pipeline, indices
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.reductions import GlobalAccPool


def pipeline(op: GlobalAccPool) -> Pipeline:
    return Pipeline(2, op.pixels if op.pe == op.channels else 1)


def schedule(op: GlobalAccPool) -> Schedule:
    reads = indices(op.in_streams[0].beats)
    starts = reads.reshape(-1, op.pixels, op.channels // op.pe)[:, -1].reshape(-1)
    waits = pipeline(op).waits(0, starts, 1, indices(len(starts)))
    return Schedule((len(reads), len(starts)), waits)
