"""The findings for a pass that did not return: it raised, hung, or took its process with it."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.codes.passes import NeverSettles, PassCrashed
from leeboard.diagnostics.finding import Finding, Severity
from leeboard.isolation.frames import Frame, frames_of, own_line
from leeboard.isolation.loops import NeverSettlesError
from leeboard.isolation.time_limits import OverdueError
from leeboard.isolation.workers import Death
from leeboard.support.errors import LeeboardError

_LONGEST_TEXT = 500
_NOT_SHOWN = ("cause", "unexcused", "is_inherited")
_JUDGE = "leeboard.search.judge.judge"
_LOOP_FIX = "report a change only when the graph has changed, and do not match your own result"


@dataclass(frozen=True)
class PassFinding(Finding):
    """A finding of the search. `needs` names the unusual traits that its graph must have.

    `cause`, such as `raised KeyError`, tells crashes apart. `unexcused` is the severity that it had
    before an excuse, and one that `is_inherited` was made by a transformation of another package.
    """

    needs: tuple[str, ...] = ()
    cause: str = ""
    unexcused: Severity | None = None
    is_inherited: bool = False

    def to_json(self) -> dict[str, Any]:
        shown = {k: v for k, v in super().to_json().items() if k not in _NOT_SHOWN}
        return shown | {"needs": list(self.needs)}

    def __str__(self) -> str:
        first, *rest = super().__str__().split("\n")
        needs = [f"  {'needs':<8}{', '.join(self.needs)}"] if self.needs else []
        return "\n".join([first, *needs, *rest])


def as_pass_finding(finding: Finding) -> PassFinding:
    return finding if isinstance(finding, PassFinding) else PassFinding(**vars(finding))


def crashed(message: str, cause: str, **fields: Any) -> Finding:
    return PassFinding(**vars(PassCrashed.finding(message, **fields)), cause=cause)


def never_settles(name: str, why: str, **fields: Any) -> Finding:
    return NeverSettles.finding(f"{name} never settles: {why}", pass_name=name, **fields)


def fault_kind(finding: Finding, *, with_line: bool = False) -> Hashable:
    """What stays the same of a fault when its code moves, or its pass or graph is renamed.

    `with_line` also tells crashes apart by their line, which holds within one version of the code.
    """
    if not isinstance(finding, PassFinding):
        return finding.rule, finding.severity, "", False
    crash = finding.cause and (finding.cause, with_line and finding.source)
    maker = finding.is_inherited and finding.pass_name
    return finding.rule, finding.unexcused or finding.severity, crash, maker


def error_text(error: BaseException) -> str:
    """An error's type and message, on one line."""
    said = error.cause if isinstance(error, LeeboardError) else " ".join(str(error).split())
    return f"{type(error).__name__}: {said[:_LONGEST_TEXT]}"


def error_finding(error: BaseException, name: str, home: str, **of_crash: Any) -> Finding:
    """The finding for what a pass of the module `home` raised; a crash also gets these fields."""
    stack = frames_of(error)
    if isinstance(error, NeverSettlesError):
        return never_settles(name, str(error), source=error.source, fix=_LOOP_FIX)
    if isinstance(error, OverdueError):
        # A hang is stopped anywhere in what its loop calls, so the pass's own module comes first.
        source = own_line(sorted(stack, key=lambda frame: frame.module != home), home)
        return never_settles(name, str(error) or "one call of it does not return", source=source)
    if _is_ours(error, stack, home):
        message = f"{name} was not checked on a graph: Leeboard raised {error_text(error)}"
        return NotChecked.finding(message, severity="warning", pass_name=name)
    message, cause = f"{name} raised {error_text(error)}", f"raised {type(error).__name__}"
    return crashed(message, cause, pass_name=name, source=own_line(stack, home), **of_crash)


def _is_ours(error: BaseException, stack: list[Frame], home: str) -> bool:
    """Whether it came from Leeboard's own conversions, and not from within the pass."""
    in_bridge = bool(stack) and stack[0].module.startswith(("leeboard.graph.", "leeboard.interop."))
    # Frames up to Leeboard's first are those of whoever called Leeboard.
    inside = dropwhile(lambda frame: not frame.module.startswith("leeboard."), reversed(stack))
    return in_bridge and not isinstance(error, LeeboardError) and not own_line(inside, home)


def is_our_death(death: Death) -> bool:
    """Whether a worker died in the checker, or while the search made or shrank a graph."""
    modules = {frame.module for frame in death.stack}
    if death.cause == "raised" or "leeboard.invariants.engine" in modules:
        return True
    # Every call of the pass goes through the judge. Memory that it leaked can run out anywhere.
    is_between_calls = "leeboard.search.loop" in modules and _JUDGE not in modules
    return is_between_calls and death.cause != "memory"


def death_finding(death: Death, name: str) -> Finding:
    """The finding for a worker's death. One in Leeboard's own work is no fault of the pass."""
    if is_our_death(death):
        message = f"{name} was not checked in full: the check {death.detail}"
        return NotChecked.finding(message, severity="warning", pass_name=name)
    source = own_line(death.stack, home="")
    if death.cause == "hang":
        return never_settles(name, f"one call of it {death.detail}", source=source)
    fix = "free what it no longer needs, or raise --memory" if death.cause == "memory" else None
    return crashed(f"{name} {death.detail}", death.detail, pass_name=name, source=source, fix=fix)
