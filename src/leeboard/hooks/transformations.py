"""The checked form of qonnx's `ModelWrapper.transform`.

Only the outermost transformation is checked. Those that it calls, qonnx's clean-up among them,
are looked at in a replay, and only if it has a fault.
"""

import functools
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from leeboard.diagnostics.finding import DriftError, Finding
from leeboard.hooks.blame import blamed
from leeboard.hooks.capture import CapturedRun, repeater
from leeboard.hooks.session import captures, findings_of, harmless, position, report, sessions
from leeboard.interop.known_contracts import transformation_contract
from leeboard.invariants.contract import Contract
from leeboard.isolation.failures import error_finding
from leeboard.isolation.loops import Capped
from leeboard.isolation.time_limits import OverdueError, time_limit

Call = Callable[[Any, Any], Any]


def checked_transform(original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def transform(self: Any, transformation: Any, *args: Any, **kwargs: Any) -> Any:
        if not sessions:
            return original(self, transformation, *args, **kwargs)
        # A stand-in comes from a `ForeignPass`, or back from qonnx for each subgraph.
        capped = transformation
        if not isinstance(capped, Capped):
            capped = Capped(transformation, functools.partial(_endless, transformation))
        transformation = capped.transformation

        def call(wrapper: Any, applied: Any) -> Any:
            return original(wrapper, Capped(applied, capped.on_endless), *args, **kwargs)

        if position.inner is None:
            return _outermost(call, self, transformation)
        if position.observer:
            return _recorded(call, self, transformation, position.observer)
        position.inner |= _contract(transformation).words
        return call(self, transformation)

    return transform


def present_step() -> str | None:
    """The step that is being checked, or else a calling function that is named as a step."""
    if position.step:
        return position.step.name
    names = [frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe())]
    return next((name for name in reversed(names) if name.startswith("step_")), None)


def judge(run: CapturedRun) -> None:
    if position.step:
        position.step.add(run)
    elif findings := findings_of(run, run.contract):
        report(blamed(run, findings, Contract(), present_step()))


def _outermost(call: Call, wrapper: Any, transformation: Any) -> Any:
    sessions[0].tick()
    if not (seconds := sessions[-1].settings.timeout):
        return _recorded(call, wrapper, transformation, judge)

    def limited(wrapper: Any, transformation: Any) -> Any:
        with time_limit(seconds, on_clock=True):
            return call(wrapper, transformation)

    try:
        return _recorded(limited, wrapper, transformation, judge)
    except OverdueError as error:
        error.args = (f"it was still running after {seconds:g} s",)
        findings = [_stopped(transformation, error)]
        report(findings, may_raise=False)
        raise DriftError(findings) from None


def _recorded(
    call: Call, wrapper: Any, transformation: Any, take: Callable[[CapturedRun], None]
) -> Any:
    """Run the transformation, and hand `take` what it did."""
    name = type(transformation).__name__
    started = None
    with harmless(name):
        again = repeater(call, wrapper, transformation)
        before = captures.of(wrapper)
        started = CapturedRun(name, before, before, _contract(transformation), again)
    outer = position.inner
    inner: set[str] = set()
    position.inner = inner
    try:
        result = call(wrapper, transformation)
    finally:
        position.inner = outer
    if started:
        contract = started.contract | Contract.of(inner)
        if outer is not None:
            outer |= contract.words
        with harmless(name):
            take(replace(started, after=captures.of(result), contract=contract))
    return result


def _contract(transformation: object) -> Contract:
    declared = getattr(transformation, "leeboard_allow", None) or ()
    return transformation_contract(transformation) | Contract.of(declared)


def _endless(transformation: object, error: Exception) -> None:
    if not position.replaying:
        report([_stopped(transformation, error)])


def _stopped(transformation: object, error: BaseException) -> Finding:
    kind = type(transformation)
    return replace(error_finding(error, kind.__name__, kind.__module__), step=present_step())
