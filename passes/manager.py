"""Runs passes on one model, and checks the graph after each."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

import onnx
import onnx_ir as ir

from leeboard.artifacts.reproducer import save_reproducer
from leeboard.diagnostics.finding import DriftError, Finding, Severity, at_least
from leeboard.graph.bridges import as_ir, as_proto, freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.to_proto import copy_proto
from leeboard.invariants.contract import Contract
from leeboard.invariants.proof import Proof, refutation
from leeboard.invariants.snapshot import Snapshot
from leeboard.isolation.blame import with_sources
from leeboard.isolation.failures import error_finding, never_settles
from leeboard.passes.applying import Applied, apply_pass
from leeboard.passes.base import FixedPoint, Pass
from leeboard.passes.foreign import AnyPass, ForeignPass, as_pass, home_module, is_ours
from leeboard.support.errors import LeeboardError

log = logging.getLogger(__name__)

Hook = Callable[[AnyPass, FrozenModel], None]

OUR_FAULT = (
    "this is a fault in Leeboard, not in your model; please send us this message, the reproducer "
    "folder and the output of `leeboard doctor`"
)


@dataclass
class PassManager:
    """Holds a model, in any form that `leeboard.check` takes, and the findings so far.

    A finding as grave as `fail_on` raises `DriftError`, and leaves the last good model here and,
    with a reproducer, in `reproducer_dir`. `allow` widens the contract of every pass.
    """

    source: object
    allow: Contract = field(default_factory=Contract)
    check: bool = True
    execute: bool = False
    fail_on: Severity | None = "error"
    reproducer_dir: Path | None = None
    step: str | None = None
    before_pass: list[Hook] = field(default_factory=list)
    after_pass: list[Hook] = field(default_factory=list)
    # Whether to prove each pass; None leaves that to the check.
    prove: bool | None = None

    def __post_init__(self) -> None:
        self.findings: list[Finding] = []
        # By node name: the last pass that declined the node, and why.
        self.declined: dict[str, tuple[str, str]] = {}
        self.history: list[str] = []
        self.check_seconds = 0.0
        self.load(self.source)

    def load(self, model: object) -> None:
        """Carry on with another model, unchecked."""
        if isinstance(model, ir.Model | FrozenModel):
            self.source = model
        else:
            # onnx-ir renames the tensors of a proto in place, so the caller's own is copied.
            proto = as_proto(model)
            self.source = proto if isinstance(model, str | Path) else copy_proto(proto)
        self.snapshot = Snapshot(freeze(self.source))

    @property
    def model(self) -> FrozenModel:
        return self.snapshot.model

    def to_proto(self) -> onnx.ModelProto:
        """The present model, as a copy that is the caller's to edit."""
        proto = as_proto(self.source)
        return copy_proto(proto) if proto is self.source else proto

    def run(self, *stages: object) -> bool:
        """Run passes, fixed points, transformations or functions. True if the model changed."""
        changes = [
            self._settle(stage) if isinstance(stage, FixedPoint) else self._run(as_pass(stage))
            for stage in stages
        ]
        return any(changes)

    def report(self, findings: Iterable[Finding], pass_name: str | None = None) -> None:
        """Add findings to the present step."""
        self.findings.extend(self._placed(findings, pass_name))

    def refuted(
        self,
        proof: Proof,
        current: AnyPass | None,
        before: FrozenModel,
        after: FrozenModel,
        contract: Contract,
    ) -> Finding:
        """Add the finding on an earlier pass that has been refuted since, with its reproducer."""
        assert proof.finding is not None
        findings = [proof.finding]
        if isinstance(current, ForeignPass):
            findings = with_sources(current.transform, before, after, findings)
        return self._failed(findings, current, before, after, contract, proof)[0]

    def _settle(self, loop: FixedPoint) -> bool:
        for rounds in range(loop.cap):
            if not self.run(*loop.passes):
                return rounds > 0
        names = ", ".join(getattr(stage, "name", "...") for stage in loop.passes)
        self.report([never_settles(names, f"the graph still changed after {loop.cap} rounds")])
        raise DriftError(self.findings[-1:])

    def _run(self, current: AnyPass) -> bool:
        if isinstance(current, Pass) and not isinstance(self.source, ir.Model):
            self.load(as_ir(self.source))
        before = self.snapshot
        for hook in self.before_pass:
            hook(current, before.model)
        started = time.process_time()
        try:
            applied = apply_pass(
                current, self.source if isinstance(current, Pass) else self.to_proto()
            )
        except LeeboardError:
            self.source = before.model
            raise
        except Exception as error:
            why = f"it ran after {', '.join(self.history[-5:])}" if self.history else None
            finding = error_finding(error, current.name, home_module(current), why=why)
            self._fail([finding], current, None, error)
        self.declined |= {node: (current.name, reason) for node, reason in applied.declined}
        ran = time.process_time()
        after = (
            before.model if applied.claims_no_change and not self.check else freeze(applied.model)
        )
        changed = after != before.model
        snapshot = Snapshot(after) if changed else before
        if self.check and changed:
            self._judge(current, applied, snapshot)
        self.source, self.snapshot = applied.model, snapshot
        self.history.append(current.name)
        checked = time.process_time() - ran
        self.check_seconds += checked
        outcome = "changed" if changed else "no change"
        log.debug("%s: %s, %.3f s + %.3f s to check", current.name, outcome, ran - started, checked)
        for hook in self.after_pass:
            hook(current, self.model)
        return changed

    def _judge(self, current: AnyPass, applied: Applied, after: Snapshot) -> None:
        contract = current.contract | self.allow
        findings = applied.findings(
            self.snapshot, after, contract, execute=self.execute, prove=self.prove
        )
        if isinstance(current, ForeignPass):
            findings = with_sources(current.transform, self.model, after.model, findings)
        if self.fail_on and at_least(findings, self.fail_on):
            proof = refutation(findings, self.snapshot, after, contract)
            self._fail(findings, current, after.model, proof=proof)
        self.report(findings, current.name)

    def _fail(
        self,
        findings: list[Finding],
        current: AnyPass,
        after: FrozenModel | None,
        cause: Exception | None = None,
        proof: Proof | None = None,
    ) -> NoReturn:
        self.source = self.model
        contract = current.contract | self.allow
        raise DriftError(
            self._failed(findings, current, self.model, after, contract, proof)
        ) from cause

    def _failed(
        self,
        findings: list[Finding],
        current: AnyPass | None,
        before: FrozenModel,
        after: FrozenModel | None,
        contract: Contract,
        proof: Proof | None,
    ) -> list[Finding]:
        """Add the findings of a faulty pass, and save its reproducer."""
        findings = self._placed(findings, current.name if current else None)
        if is_ours(current):
            findings = [replace(f, fix=OUR_FAULT) if f.severity == "error" else f for f in findings]
        if self.reproducer_dir is not None:
            findings = save_reproducer(
                self.reproducer_dir,
                findings,
                before,
                after,
                contract,
                pass_spec=current.spec if current else None,
                execute=self.execute,
                proof=proof,
            )
        self.findings.extend(findings)
        return findings

    def _placed(self, findings: Iterable[Finding], pass_name: str | None) -> list[Finding]:
        return [
            replace(f, step=f.step or self.step, pass_name=f.pass_name or pass_name)
            for f in findings
        ]
