"""What a trace found."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from leeboard.report.trace_records import StageResult, Verdict

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Element:
    """One element on both sides. `index` counts in the shape of the tensor that was replayed."""

    sample: int
    index: tuple[int, ...]
    a: float
    b: float


@dataclass(frozen=True)
class TensorDiff:
    """One pair of tensors over all samples. `node` makes `tensor_b`, and `node_a` `tensor_a`.

    `unmatched` lists the nodes before `node` whose outputs have no counterpart, so that a fault
    may have started in them too. `signal` and `noise` are sums of squares.
    """

    tensor_a: str
    tensor_b: str
    node_a: str
    node: str
    verdict: Verdict
    note: str = ""
    elements: int = 0
    mismatches: int = 0
    ties: int = 0
    max_error: float = 0.0
    total_error: float = 0.0
    signal: float = 0.0
    noise: float = 0.0
    worst: Element | None = None
    points: tuple[tuple[float, float], ...] = ()
    unmatched: tuple[str, ...] = ()

    @property
    def mean_error(self) -> float:
        return self.total_error / max(self.elements, 1)

    @property
    def mismatch_share(self) -> float:
        return self.mismatches / max(self.elements, 1)

    @property
    def snr_db(self) -> float | None:
        if not (0 < self.noise < math.inf and 0 < self.signal < math.inf):
            return None
        return 10 * (math.log10(self.signal) - math.log10(self.noise))

    def swapped(self) -> "TensorDiff":
        return replace(
            self,
            tensor_a=self.tensor_b,
            tensor_b=self.tensor_a,
            node_a=self.node,
            node=self.node_a,
            worst=self.worst and replace(self.worst, a=self.worst.b, b=self.worst.a),
            points=tuple((b, a) for a, b in self.points),
        )

    def to_json(self) -> dict[str, Any]:
        keys = ("tensor_a", "tensor_b", "node", "node_a", "verdict", "note", "unmatched", "ties")
        figures = ("max_error", "mean_error", "mismatch_share", "snr_db")
        worst = self.worst and {key: _plain(value) for key, value in asdict(self.worst).items()}
        return {key: _plain(getattr(self, key)) for key in (*keys, *figures)} | {"worst": worst}


@dataclass(frozen=True)
class Trace:
    """Two sides, compared. `tensors` are in graph order; `notes` say what was not compared."""

    a: str
    b: str
    samples: int
    tensors: tuple[TensorDiff, ...]
    notes: tuple[str, ...] = ()
    stages: tuple[StageResult, ...] = ()

    @property
    def first_divergence(self) -> TensorDiff | None:
        return next((each for each in self.tensors if each.verdict == "fault"), None)

    @property
    def broken_stage(self) -> str | None:
        return next((each.name for each in self.stages if each.passed is False), None)

    def to_json(self) -> dict[str, Any]:
        first = self.first_divergence
        return {
            "format_version": FORMAT_VERSION,
            "a": self.a,
            "b": self.b,
            "samples": self.samples,
            "first_divergence": first.to_json() if first else None,
            "broken_rung": self.broken_stage,
            "rungs": [asdict(each) for each in self.stages],
            "notes": self.notes,
            "tensors": [each.to_json() for each in self.tensors],
        }


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are spelt as strings."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
