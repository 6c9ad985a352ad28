"""Checking one build step as a whole, and its transformations only if something is wrong.

Inside a step, one transformation may leave what the next one mends. That is no fault.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from leeboard.diagnostics.finding import Finding, at_least
from leeboard.hooks.blame import Suspect, blamed, closest
from leeboard.hooks.capture import Capture, CapturedRun, repeater
from leeboard.hooks.session import captures, findings_of, harmless, position, report, sessions
from leeboard.interop.inferred_contract import contract_for_step
from leeboard.interop.known_contracts import step_contract
from leeboard.invariants.contract import Contract

Step = Callable[[Any, Any], Any]

# Beyond this many bytes of captures, the oldest are checked at once, so that they can be freed.
_MOST_BYTES = 256 << 20


class StepRun:
    """A step that is running, with the transformations that it has run so far."""

    def __init__(self, name: str, step: Step, model: object, config: object) -> None:
        self.name = name
        allowed = Contract.of(getattr(step, "leeboard_allow", ()))
        self.declared = (step_contract(name) or Contract()) | allowed
        output_dir = getattr(config, "output_dir", None)
        self._reproducer_dir = Path(output_dir, "reproducer") if output_dir else None
        start = captures.of(model)
        self._whole = CapturedRun(None, start, start, Contract(), repeater(step, model, config))
        self._waiting: deque[CapturedRun] = deque()
        self._suspects: list[Suspect] = []

    def add(self, run: CapturedRun) -> None:
        """Take note of a transformation that the step ran."""
        contract = self._whole.contract | run.contract
        self._whole = replace(self._whole, after=run.after, contract=contract)
        if run.after is not run.before:
            self._waiting.append(run)
        while sum(waiting.after.size for waiting in self._waiting) > _MOST_BYTES:
            self._examine_oldest()

    def findings(self, end: Capture | None) -> list[Finding]:
        """What the step brought in; without `end`, what its transformations had until it raised."""
        whole = replace(self._whole, after=end or self._whole.after)
        strict = findings_of(whole, self.declared)
        grave = {finding.rule for finding in at_least(strict, "warning")}
        if not grave:
            return [replace(finding, step=self.name) for finding in strict]
        # Nearly every custom step renames its ports, which is no reason to analyse all its runs.
        if grave == {"io-renamed"}:
            self._waiting = deque(filter(_renames_unasked, self._waiting))
        while self._waiting:
            self._examine_oldest()
        lasting = list(dict.fromkeys(filter(None, map(self._cause, strict))))
        findings = []
        for run in dict(lasting):
            own = [finding for culprit, finding in lasting if culprit is run]
            findings += blamed(run, own, self.declared, self.name, self._reproducer_dir)
        return findings + (self._own_findings(whole, strict) if end else [])

    def _own_findings(self, whole: CapturedRun, strict: list[Finding]) -> list[Finding]:
        """What no transformation accounts for: the step's own code wrote it."""
        graphs = whole.before.snapshot.graph, whole.after.snapshot.graph
        contract = self.declared | contract_for_step(self.name, *graphs)
        if step_contract(self.name) is None:
            contract |= whole.contract
        found = strict if contract == self.declared else findings_of(whole, contract)
        rest = [finding for finding in found if not self._cause(finding)]
        return blamed(whole, rest, contract, self.name, self._reproducer_dir)

    def _examine_oldest(self) -> None:
        run = self._waiting.popleft()
        found = at_least(findings_of(run, run.contract | self.declared), "warning")
        self._suspects += [(run, finding) for finding in found]

    def _cause(self, finding: Finding) -> Suspect | None:
        """Later transformations may have changed how a fault shows, but not its rule."""
        same_rule = [(run, f) for run, f in self._suspects if f.rule == finding.rule]
        return closest(finding, same_rule) or next(reversed(same_rule), None)


def _renames_unasked(run: CapturedRun) -> bool:
    graphs = run.before.model.graph, run.after.model.graph
    old, new = ([port.name for port in (*graph.input, *graph.output)] for graph in graphs)
    return old != new and not run.contract.allows("io-names")


def run_step(name: str, step: Step, model: Any, config: Any) -> Any:
    """`step(model, config)`, checked. A step that another step calls is part of that one."""
    current = None
    if position.step is None and position.inner is None:
        sessions[0].tick()
        with harmless(name):
            current = StepRun(name, step, model, config)
    if current is None:
        return step(model, config)
    position.step = current
    try:
        result = step(model, config)
    except Exception:
        # Drift is often why a later tool fails, so say what is known; the error goes on.
        with harmless(name):
            report(current.findings(None), may_raise=False)
        raise
    else:
        with harmless(name):
            report(current.findings(captures.of(model if result is None else result)))
        return result
    finally:
        position.step = None
