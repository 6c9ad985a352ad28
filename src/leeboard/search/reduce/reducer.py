"""The reducer: try each edit, keep those after which the model fails as before, and repeat."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from leeboard.diagnostics.finding import Finding
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.invariants.engine import static_flaws
from leeboard.invariants.snapshot import Snapshot


@dataclass(frozen=True)
class Failure:
    """One way in which a model fails. Two with the same `key` are the same."""

    key: Hashable
    description: str = field(compare=False)
    finding: Finding | None = field(default=None, compare=False)


class _OutOfTimeError(Exception):
    pass


@dataclass
class Reducer:
    """The smallest model so far that has `failure`; it can be read after an interrupt.

    `failures` is the oracle. It is not asked about an edit that brings a new kind of flaw, or that
    is not `admitted`. `vanishes` tells the edits of `best` after which the failure is gone.
    """

    original: Snapshot
    failure: Failure
    failures: Callable[[FrozenModel, Failure], list[Failure]]
    is_late: Callable[[], bool]
    admitted: Callable[[FrozenModel, Snapshot], bool] = lambda _edited, _best: True
    progress: Callable[[FrozenModel, str], None] = lambda _model, _edit: None

    def __post_init__(self) -> None:
        self.best, self.trials, self.is_minimal = self.original, 1, False
        self.vanishes: dict[Hashable, str] = {}
        self._flaws = _flaws(self.original)
        self._tried: dict[Hashable, list[Failure] | None] = {}

    def run(self, edits: Sequence[Callable[["Reducer"], None]]) -> None:
        """Apply each family of edits in turn, until none makes the model smaller or it is late."""
        with suppress(_OutOfTimeError):
            start = None
            while start is not self.best:
                start = self.best
                for family in edits:
                    family(self)
            self.is_minimal = True

    def attempt(self, models: Iterable[FrozenModel | None], edit: str, topic: Hashable) -> bool:
        """Go on with the first model that fails as before. A `topic` is told of once, if at all."""
        for model in filter(None, models):
            if model == self.best.model or not self.admitted(model, self.best):
                continue
            if self.failure in (found := self.probe(model, edit, topic)):
                self.best, self.failure = Snapshot(model), found[found.index(self.failure)]
                self.vanishes.clear()
                self.progress(model, edit)
                return True
        return False

    def probe(self, model: FrozenModel, edit: str, topic: Hashable) -> list[Failure]:
        """How an edited model fails; if not as before, that goes into `vanishes`."""
        if self.is_late():
            raise _OutOfTimeError
        if (key := fingerprint(model)) not in self._tried:
            is_sound = _flaws(Snapshot(model)) <= self._flaws
            self._tried[key] = self.failures(model, self.failure) if is_sound else None
            self.trials += is_sound
        found = self._tried[key]
        if topic and found == []:
            self.vanishes[topic] = f"passes {edit}"
        elif topic and found and self.failure not in found:
            self.vanishes.setdefault(topic, f"fails in another way {edit}")
        return found or []


def _flaws(snapshot: Snapshot) -> set[tuple[str, str]]:
    found = snapshot.memo(static_flaws)
    return {(flaw.rule, flaw.severity) for flaw in found if flaw.severity != "note"}
