"""Judges for a worker: one that says which graph it is on, and one that survives its pass."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.codes.passes import NeverSettles, PassCrashed
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.to_proto import model_proto
from leeboard.isolation.workers import ASLEEP, Death, Frame, Pool, Watch
from leeboard.lint.trees import is_installed
from leeboard.search import Judge, Verdict

# CPU seconds for one graph. The engine stops Python code sooner; this is for what it cannot stop.
_LIMIT, _SHORT_LIMIT = 15.0, 2.5
_LIMIT_A_NODE_SQUARED, _LIMIT_A_MILLION = 0.01, 120.0
_BETWEEN_GRAPHS = 90.0
# Seconds on the clock for all the calls that hang asleep.
_MOST_WAITED = 10.0
_FRAMEWORK = (
    "leeboard/search/",
    "leeboard/isolation/",
    "leeboard/lint/",
    "leeboard/graph/",
    "passes/foreign.py",
)


def serialised(model: FrozenModel) -> bytes:
    raw: bytes = model_proto(model).SerializeToString(deterministic=True)
    return raw


def cpu_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    return sum(os.times()[:4])


def time_for(model: FrozenModel, least: float = _LIMIT) -> float:
    elements = sum(constant.size for _, constant in model.graph.initializers)
    nodes = len(model.graph.nodes)
    return least + _LIMIT_A_NODE_SQUARED * nodes**2 + _LIMIT_A_MILLION * elements / 1e6


def death_finding(death: Death, name: str) -> Finding:
    """A process that died in the checker, and not in the pass, is no fault of the pass."""
    in_checker = any(frame.file.endswith("invariants/engine.py") for frame in death.stack)
    if in_checker or (death.cause == "raised" and "KeyboardInterrupt" not in death.detail):
        message = f"{name} was not checked in full: the check {death.detail}"
        return NotChecked.finding(message, severity="warning", pass_name=name)
    frame = next(filter(_is_users, death.stack), None)
    source = frame and f"{frame.file}:{frame.line}"
    if death.cause == "hang":
        message = f"{name} never settles: one call of it {death.detail}"
        return NeverSettles.finding(message, pass_name=name, source=source)
    fix = "free what it no longer needs, or raise --memory" if death.cause == "memory" else None
    message = f"{name} {death.detail}"
    return PassCrashed.finding(message, pass_name=name, source=source, fix=fix)


def _is_users(frame: Frame) -> bool:
    path = Path(frame.file)
    is_python = path.is_relative_to(Path(os.__file__).parent) or not path.is_file()
    return not (is_python or is_installed(path) or any(part in frame.file for part in _FRAMEWORK))


class WatchedJudge(Judge):
    """Tells the parent of each graph, and keeps the verdicts on those that the pass changed.

    The engine's budget counts neither waiting nor other processes. Once those have taken too
    long, the judge `is_spent`: it runs the pass no more, and tells of no change.
    """

    def __init__(self, spec: str, allow: Iterable[str], watch: Watch) -> None:
        super().__init__(spec, allow)
        self.watch = watch
        self.changed: dict[bytes, Verdict] = {}
        self.count = 0
        self._deadline = float("inf")
        self._hung_seconds = 0.0

    @property
    def is_spent(self) -> bool:
        return self._hung_seconds > _MOST_WAITED or cpu_seconds() > self._deadline

    def grant(self, seconds: float) -> None:
        """Start afresh, with this much CPU time."""
        self._deadline, self._hung_seconds = cpu_seconds() + seconds, 0.0

    def judge(self, model: object, *, repeat: bool = True, execute: bool = True) -> Verdict:
        if self.is_spent:
            return Verdict("idle")
        frozen = freeze(model)
        raw = serialised(frozen)
        self.watch.allow(time_for(frozen), raw)
        clock, cpu = time.monotonic(), cpu_seconds()
        verdict = self._verdict(frozen, repeat, execute)
        waited, worked = time.monotonic() - clock, cpu_seconds() - cpu
        self.watch.allow(time_for(frozen, _BETWEEN_GRAPHS), b"")
        self.count += 1
        if verdict.outcome == "fired":
            self.changed[raw] = verdict
        elif verdict.outcome == "crashed" and worked < waited * ASLEEP:
            self._hung_seconds += waited
        return verdict

    def _verdict(self, model: FrozenModel, repeat: bool, execute: bool) -> Verdict:
        return Judge.judge(self, model, repeat=repeat, execute=execute)


class IsolatingJudge(WatchedJudge):
    """Judges each graph in a process of its own, so that a fatal one is shrunk like any other."""

    def __init__(self, spec: str, allow: Iterable[str], watch: Watch, megabytes: int) -> None:
        super().__init__(spec, allow, watch)
        self._pool = Pool(megabytes=megabytes, nested=True)

    def _verdict(self, model: FrozenModel, repeat: bool, execute: bool) -> Verdict:
        def judged(watch: Watch) -> Verdict:
            watch.allow(time_for(model, _SHORT_LIMIT))
            return Judge.judge(self, model, repeat=repeat, execute=execute)

        found = self._pool.call(judged)
        if isinstance(found, Verdict):
            return found
        return Verdict("crashed", (death_finding(found, self.subject.name),))
