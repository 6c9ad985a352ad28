"""Charging a fault to the innermost transformation that made it."""

from collections.abc import Callable, Sequence

import onnx

from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.invariants.rule import all_rules
from leeboard.isolation.time_limits import size_allowance
from leeboard.passes.applying import Applied
from leeboard.passes.foreign import AnyPass, as_pass
from leeboard.search.judge.checking import Checker
from leeboard.search.judge.nesting import InnerCall
from leeboard.search.judge.running import run_pass
from leeboard.support.errors import LeeboardError

CLEAN_UP = "ModelWrapper.cleanup"
_LIMIT = 5.0
# A false datatype is seen without running only if the ranges of the ops before it are known.
_OF_DATATYPES = frozenset({"annotation-unsound", "runtime-mismatch"})


class Inquiry:
    """Which of the inner `calls` of one run made each of its faults. `runs` counts the work."""

    def __init__(self, checker: Checker, before: FrozenModel, calls: Sequence[InnerCall]) -> None:
        self._checker, self._before, self._calls = checker, before, calls
        self._made: dict[tuple[int, bool], list[Finding]] = {}
        self.runs = 0

    def maker_of(self, finding: Finding, among: Callable[[InnerCall], bool]) -> InnerCall | None:
        """The first call to end that brought the fault, if any did.

        Inference only passes on what a pass wrote, and may crash on what it broke. So a call that
        rewrote nothing is charged only if it goes wrong on the pass's input too.
        """
        rule = all_rules().get(finding.rule)
        for place, call in enumerate(self._calls):
            if not among(call):
                continue
            if call.after is None:
                is_its = finding.rule == "pass-crashed" and self._alone(call, False) is None
            elif rule is None or (finding.rule == "value-change" and not call.rewrites):
                continue
            else:
                is_its = _shows(self._findings(place, rule.executes), finding, call.after)
                if is_its and not call.rewrites:
                    alone = self._alone(call, rule.executes) or ()
                    is_its = any(_is_alike(each.rule, finding.rule) for each in alone)
            if is_its:
                return call
        return None

    def _findings(self, place: int, execute: bool) -> list[Finding]:
        if (place, execute) not in self._made:
            call = self._calls[place]
            try:
                ends = [freeze(onnx.ModelProto.FromString(raw or b"")) for raw in call[1:3]]
                self._made[place, execute] = self._checked(call, ends[0], ends[1], execute)
            except LeeboardError:
                self._made[place, execute] = []
        return self._made[place, execute]

    def _alone(self, call: InnerCall, execute: bool) -> list[Finding] | None:
        """What is wrong if the call gets the pass's own input; None if it raises."""
        run = run_pass(_as_subject(call), self._before, _LIMIT + size_allowance(self._before))
        return None if run.after is None else self._checked(call, self._before, run.after, execute)

    def _checked(
        self, call: InnerCall, before: FrozenModel, after: FrozenModel, execute: bool
    ) -> list[Finding]:
        self.runs += 1
        applied = Applied(name_of(call), None)
        found = self._checker.findings(applied, before, after, execute=execute, prove=True)
        return at_least(found, "warning")


def name_of(call: InnerCall) -> str:
    return CLEAN_UP if call.transformation is None else type(call.transformation).__name__


def _as_subject(call: InnerCall) -> AnyPass:
    def clean_up(model: "ModelWrapper") -> object:  # type: ignore[name-defined]  # noqa: F821
        return model.cleanup()

    return as_pass(call.transformation or clean_up)


def _is_alike(first: str, second: str) -> bool:
    return first == second or {first, second} == _OF_DATATYPES


def _shows(findings: Sequence[Finding], finding: Finding, after: bytes) -> bool:
    """Whether one has the rule, and is on the same tensor unless later calls have renamed that."""
    alike = [each for each in findings if each.rule == finding.rule]
    names = {finding.tensor, finding.was} - {None}
    if not alike or any({each.tensor, each.was} & names for each in alike):
        return bool(alike)
    graph = onnx.ModelProto.FromString(after).graph
    defined = {name for node in graph.node for name in (*node.input, *node.output)}
    return finding.tensor not in defined
