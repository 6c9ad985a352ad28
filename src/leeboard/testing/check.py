"""`check_pass`: a thorough test of a pass, in one line."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from leeboard.diagnostics.finding import SEVERITIES, DriftError, Severity, at_least
from leeboard.search import Budget, Fault, Judge, Report, explore, save_fault
from leeboard.search.saving import model_from_text, regression_test
from leeboard.support.errors import LeeboardError, suggest
from leeboard.testing.session import SESSION

# Graphs from a strategy that is not ours cannot be steered, and are slower to draw.
_FOREIGN_EXAMPLES = 100


class PassFailedError(DriftError, AssertionError):
    """A pass failed its test. `findings` holds why, and `report` all that the run found."""

    def __init__(self, report: Report, faults: Iterable[Fault]) -> None:
        self.report, self.faults = report, list(faults)
        super().__init__(fault.finding for fault in self.faults)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.report, self.faults)

    def __str__(self) -> str:
        parts = [*map(str, self.faults), str(self.report)]
        if self.faults[0].before is not None:
            parts.append(f"A regression test:\n\n{regression_test(self.report, self.faults[0])}")
        return "\n\n".join(parts)


def check_pass(
    target: object,
    strategy: object = None,
    *,
    allow: Iterable[str] | str = (),
    models: Iterable[object] = (),
    idempotent: bool | None = None,
    seed: int | None = None,
    examples: int | None = None,
    seconds: float | None = None,
    fail_on: Severity = "warning",
    strict: bool = False,
    save_to: str | os.PathLike[str] | None = None,
) -> Report:
    """Test that a pass keeps its contract, leaves valid graphs that compute the same, ends, is
    deterministic and, if it claims so, is idempotent. Raises `PassFailedError` with the smallest
    graph that shows otherwise, or if the pass changed no graph at all.

    `target` is a Leeboard pass, a qonnx `Transformation`, a function, or `"module:name"`.
    `strategy` narrows the graphs. `models` are tried first: models, paths, or ONNX text.
    The search ends after `examples` graphs, or else a fixed amount of work; `seconds` of CPU time
    cut it short. With `strict`, no fault is excused.
    """
    __tracebackhide__ = True
    if fail_on not in SEVERITIES:
        raise LeeboardError(f"{fail_on!r} is no severity", suggest(str(fail_on), SEVERITIES))
    judge = Judge(target, allow, idempotent, strict=strict)
    seed = _first(seed, SESSION.seed)
    examples = _first(examples, SESSION.examples)
    budget = Budget(examples, _first(seconds, SESSION.seconds, Budget.seconds), fail_on)
    is_one = isinstance(models, str | os.PathLike) or not isinstance(models, Iterable)
    given = [_read(model) for model in ([models] if is_one else models)]
    space = None
    if strategy is not None:
        from leeboard.testing.strategies import draw_models, space_of

        if (space := space_of(strategy)) is None:
            given += draw_models(strategy, _first(examples, _FOREIGN_EXAMPLES), seed)
            budget = replace(budget, examples=0, must_fire=True)
    if not given and budget.examples == 0:
        raise LeeboardError("there is no graph to test on", "give `models`, or some `examples`")
    report = explore(judge, budget, seed=seed, space=space, models=given)
    if SESSION.summaries is not None:
        SESSION.summaries.append(str(report))
    failed = [fault for fault in report.faults if at_least([fault.finding], fail_on)]
    if failed:
        folder = Path(save_to) if save_to is not None else SESSION.folder
        raise PassFailedError(report, [save_fault(report, fault, folder) for fault in failed])
    return report


def _read(model: object) -> object:
    if not (isinstance(model, str) and "=>" in model):
        return model
    try:
        return model_from_text(model)
    except onnx.parser.ParseError as error:
        raise LeeboardError(f"cannot parse a model's text: {error}", "mend it") from error


def _first(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None), None)
