"""`leeboard.checked_steps`."""

import pkgutil
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from leeboard.diagnostics.finding import Finding
from leeboard.hooks.guarding import Options, settings_from
from leeboard.hooks.patches import opened
from leeboard.hooks.session import Session
from leeboard.hooks.step_run import Step, run_step
from leeboard.support.errors import LeeboardError, suggest

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CheckedStep:
    """A step under its own name. It equals that name, so `steps.index("step_tidy_up")` works."""

    def __init__(self, step: Step, session: Session) -> None:
        self.__wrapped__: Step = step.__wrapped__ if isinstance(step, CheckedStep) else step
        named = step if hasattr(step, "__name__") else getattr(step, "func", step)
        self.__name__: str = getattr(named, "__name__", type(named).__name__)
        self.__doc__ = step.__doc__
        self._session = session

    def __call__(self, model: Any, cfg: Any = None) -> Any:
        with opened(self._session):
            return run_step(self.__name__, self.__wrapped__, model, cfg)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__ or self.__name__ == other

    def __hash__(self) -> int:
        return hash(self.__name__)

    def __repr__(self) -> str:
        return f"<checked {self.__name__}>"


class CheckedSteps(list[CheckedStep]):
    """A list of checked steps. `findings` holds what they have found so far."""

    findings: list[Finding]


def checked_steps(
    steps: Iterable[str | Step] | None = None, **options: "Unpack[Options]"
) -> CheckedSteps:
    """FINN's build steps, each checked when it ends: `cfg.steps = checked_steps(cfg.steps)`.

    A step is a function `f(model, cfg) -> model`, or the name of one; None stands for FINN's
    default steps. The options are those of `guard`. Reproducers go into the build's output folder.
    """
    session = Session(settings_from(**options))
    if steps is None:
        steps = _from_finn("build_dataflow_config", "default_build_dataflow_steps")
    if isinstance(steps, str) or not isinstance(steps, Iterable):
        raise LeeboardError(f"expected a list of steps, but got {steps!r}", "put it in a list")
    checked = CheckedSteps(CheckedStep(_resolved(step), session) for step in steps)
    checked.findings = session.findings
    return checked


def _resolved(step: object) -> Step:
    if isinstance(step, str) and "." in step:
        # finn-plus also takes `module.function`.
        try:
            step = pkgutil.resolve_name(":".join(step.rsplit(".", 1)))
        except (ImportError, AttributeError, ValueError) as error:
            cause = f"cannot import the step {step}: {error}"
            raise LeeboardError(cause, "check its name") from error
    elif isinstance(step, str):
        steps = _from_finn("build_dataflow_steps", "build_dataflow_step_lookup")
        if step not in steps:
            raise LeeboardError(f"FINN has no step named {step!r}", suggest(step, steps))
        step = steps[step]
    if not callable(step):
        raise LeeboardError(f"{step!r} is not a step", "give a step's name, or f(model, cfg)")
    return step


def _from_finn(module: str, name: str) -> Any:
    try:
        return pkgutil.resolve_name(f"finn.builder.{module}:{name}")
    except ImportError as error:
        raise LeeboardError(
            f"FINN's own steps were asked for, but FINN cannot be imported: {error}",
            "run this where FINN is installed, or give the steps as functions",
        ) from error
