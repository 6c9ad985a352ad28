"""The user's answers to the samples: class labels, and expected outputs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.support.errors import LeeboardError

_SAVE_INDICES = "save `labels` as one class index for each sample, counted from 0"


def count_right(labels: Array, outputs: Mapping[str, Array], classes: int | None) -> int:
    """How many samples have their label as the first label, or the top score, of the output.

    `outputs` has a sample a row, and `classes` is how many a network that ends in labels has.
    Raises `LeeboardError` where the labels cannot be compared with the output.
    """
    if len(outputs) != 1:
        raise LeeboardError(f"the network has {len(outputs)} outputs, and labels are for one")
    (rows,) = outputs.values()
    rows = rows.reshape(len(rows), -1)
    if rows.dtype == np.int64 or classes:
        return int((rows[:, 0] == _indices(labels, len(rows), classes)).sum())
    if rows.shape[1] > 1:
        return int((rows.argmax(axis=1) == _indices(labels, len(rows), rows.shape[1])).sum())
    if np.isin(rows, (-1, 0, 1)).all() and np.isin(signs := _numbers(labels), (-1, 0, 1)).all():
        return int(((rows[:, 0] > 0) == _indices(signs > 0, len(rows), 2)).sum())
    if (rows != np.round(rows)).any():
        raise LeeboardError(
            "the output is one real number, which names no class",
            "end the model in a quantiser or a comparison, or score what `leeboard run` writes",
        )
    return int((rows[:, 0] == _indices(labels, len(rows), None)).sum())


def _numbers(labels: Array) -> Array:
    if labels.dtype.kind not in "biufSU":
        kind = "Python objects" if labels.dtype == object else labels.dtype
        raise LeeboardError(f"they are saved as {kind}", _SAVE_INDICES)
    try:
        return labels.astype(np.float64)
    except ValueError as error:
        names = ", ".join(map(repr, np.unique(labels)[:3].tolist()))
        raise LeeboardError(f"they are names, such as {names}", _SAVE_INDICES) from error


def _indices(labels: Array, samples: int, classes: int | None) -> Array:
    """One class index for each sample, from numbers, numerals or one-hot rows."""
    values = _numbers(labels)
    if values.size != samples:
        if not values.size or (samples > 1 and values.shape[:1] != (samples,)):
            raise LeeboardError(
                f"they have shape {list(labels.shape)}, and there are {samples} samples",
                _SAVE_INDICES,
            )
        rows = values.reshape(samples, -1)
        peaks = (rows == rows.max(axis=1, keepdims=True)).sum(axis=1)
        if (peaks != 1).any() or rows.max() > 1 or classes not in (None, rows.shape[1]):
            of = f" rows of {classes} classes" if classes else ""
            raise LeeboardError(
                f"they have shape {list(labels.shape)}, and are not one-hot{of}", _SAVE_INDICES
            )
        values = rows.argmax(axis=1)
    values = values.reshape(-1)
    valid = (values == np.round(values)) & (values >= 0) & (values < (classes or np.inf))
    if not valid.all():
        limits = f" from 0 to {classes - 1}" if classes else ""
        raise LeeboardError(f"{values[~valid][0]:g} is not a class index{limits}", _SAVE_INDICES)
    return values


def expected_rows(wanted: Array | None, actual: Array, name: str, path: Path | None) -> Array:
    """`wanted` in the shape of the output `name`, or an error that says what it holds instead."""
    cause = f"{path} has no array of shape {list(actual.shape)} for the output {name!r}"
    remedy = "save one row of numbers for each sample, named as the output or `y`"
    if wanted is None or wanted.dtype.kind not in "biuf":
        raise LeeboardError(cause, remedy)
    if wanted.size == actual.size:
        return wanted.reshape(actual.shape)
    cause += f"; it has shape {list(wanted.shape)}"
    (k, rest), width = divmod(wanted.size, len(actual)), actual.size // len(actual)
    if not rest and 0 < k < width and np.isin(wanted, np.arange(width)).all():
        cause += ", and seems to hold class labels where the model gives scores"
        remedy = f"pass --topk {k}, which ends the network in labels; or {remedy}"
    elif not rest and k > width and actual.dtype == np.int64:
        cause += ", and seems to hold scores where the network gives labels"
        remedy = "save the labels, with argmax, or build without --topk"
    raise LeeboardError(cause, remedy)
