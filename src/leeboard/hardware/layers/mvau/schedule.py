"""A vector is read while its first PE outputs are summed, and replayed for the others."""

from leeboard.hardware.rtl.dot_products import dot_pipeline
from leeboard.hardware.rtl.pipeline import Pipeline, indices
from leeboard.hardware.schedule import Schedule, Wait
from leeboard.ops.finn.matrix import MVAU

_IN, _OUT, _SUM = range(3)


def pipeline(op: MVAU) -> Pipeline:
    return dot_pipeline(op, op.width // op.simd)


def schedule(op: MVAU) -> Schedule:
    """The inner track holds the last step of each sum."""
    stages, folds = pipeline(op), op.height // op.pe
    reads, steps = op.in_streams[0].beats, stages.spacing
    if folds == 1:
        return stages.schedule(reads)
    results = indices(op.out_streams[0].beats)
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
