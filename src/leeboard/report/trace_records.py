"""What the report needs from a trace. Side a is the reference."""

from dataclasses import dataclass
from typing import Literal

# The page draws at most this many pairs of one tensor.
MAX_PAIRS = 1000

Verdict = Literal["equal", "close", "tie", "inherited", "fault", "not-compared"]


@dataclass(frozen=True)
class TensorError:
    """How far one tensor is from its reference.

    `mismatch_share` runs from 0 to 1, and `snr_db` is None or infinite where nothing differs.
    `pairs` samples (a, b) values on one scale; the worst element belongs among them.
    """

    tensor_a: str
    tensor_b: str
    node: str
    verdict: Verdict
    max_error: float = 0.0
    mean_error: float = 0.0
    mismatch_share: float = 0.0
    snr_db: float | None = None
    pairs: tuple[tuple[float, float], ...] = ()
    note: str = ""


@dataclass(frozen=True)
class StageResult:
    """One stage of a build against the one before; `passed` is None if it could not run."""

    name: str
    passed: bool | None
    note: str = ""
