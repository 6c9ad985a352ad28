"""Runs passes on one model, and checks the graph after each."""

import logging
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn

import onnx
import onnx_ir as ir

from leeboard.artifacts.reproducer import save_reproducer
from leeboard.diagnostics.codes.passes import NeverSettles, PassCrashed, UnreportedChange
from leeboard.diagnostics.finding import DriftError, Finding, Severity, at_least
from leeboard.graph.bridges import as_ir, as_proto, copy_proto, freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.invariants.contract import Contract
from leeboard.invariants.engine import compare
from leeboard.invariants.matching.provenance import Provenance
from leeboard.invariants.snapshot import Snapshot
from leeboard.isolation.blame import with_sources
from leeboard.passes.base import FixedPoint, NeverSettlesError, Pass
from leeboard.passes.foreign import ForeignPass, as_pass
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError

log = logging.getLogger(__name__)

AnyPass = Pass | ForeignPass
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

    def _settle(self, loop: FixedPoint) -> bool:
        for rounds in range(loop.cap):
            if not self.run(*loop.passes):
                return rounds > 0
        names = ", ".join(getattr(stage, "name", "...") for stage in loop.passes)
        message = f"{names} still changed the graph after {loop.cap} rounds"
        self.report([NeverSettles.finding(message)], names)
        raise DriftError(self.findings[-1:])

    def _run(self, current: AnyPass) -> bool:
        if isinstance(current, Pass) and not isinstance(self.source, ir.Model):
            self.load(as_ir(self.source))
        before = self.snapshot
        for hook in self.before_pass:
            hook(current, before.model)
        started = time.process_time()
        try:
            result, provenance, edits = self._apply(current)
        except LeeboardError:
            self.source = before.model
            raise
        except Exception as error:
            self._fail([self._crash(current, error)], current, None, error)
        ran = time.process_time()
        after = freeze(result) if edits != 0 or self.check else before.model
        changed = after != before.model
        snapshot = Snapshot(after) if changed else before
        if self.check and changed:
            self._judge(current, snapshot, provenance, edits)
        self.source, self.snapshot = result, snapshot
        self.history.append(current.name)
        checked = time.process_time() - ran
        self.check_seconds += checked
        outcome = "changed" if changed else "no change"
        log.debug("%s: %s, %.3f s + %.3f s to check", current.name, outcome, ran - started, checked)
        for hook in self.after_pass:
            hook(current, self.model)
        return changed

    def _apply(self, current: AnyPass) -> tuple[object, Provenance | None, int | None]:
        """The new model and, for a pass of ours, what it says that it did."""
        if isinstance(current, ForeignPass):
            return current.transform(self.to_proto()), None, None
        model = as_ir(self.source)
        rewriter = Rewriter(model)
        current.run(rewriter)
        for node, reason in rewriter.declined.items():
            if node.graph is not None and node.name:
                self.declined[node.name] = (current.name, reason)
        return model, rewriter.provenance() if rewriter.edits else None, rewriter.edits

    def _judge(
        self, current: AnyPass, after: Snapshot, provenance: Provenance | None, edits: int | None
    ) -> None:
        contract = current.contract | self.allow
        findings = compare(
            self.snapshot, after, contract, provenance=provenance, execute=self.execute
        )
        if edits == 0:
            message = f"{current.name} changed the graph without going through its rewriter"
            findings.append(UnreportedChange.finding(message))
        if isinstance(current, ForeignPass):
            findings = with_sources(current.transform, self.model, after.model, findings)
        sources = provenance.sources if provenance else {}
        findings = [
            replace(f, source=f.source or sources.get(f.tensor or "") or sources.get(f.node or ""))
            for f in findings
        ]
        if self.fail_on and at_least(findings, self.fail_on):
            self._fail(findings, current, after.model)
        self.report(findings, current.name)

    def _crash(self, current: AnyPass, error: Exception) -> Finding:
        if isinstance(error, NeverSettlesError):
            return NeverSettles.finding(f"{current.name} never settles: {error}")
        frames = traceback.extract_tb(error.__traceback__)
        module = current.spec.partition("(")[0].rpartition(":")[0].replace(".", "/")
        own = [frame for frame in frames if module and frame.filename.endswith(f"{module}.py")]
        frame = (own or frames)[-1]
        return PassCrashed.finding(
            f"{current.name} raised {type(error).__name__}: {error}",
            source=f"{frame.filename}:{frame.lineno}",
            why=f"it ran after {', '.join(self.history[-5:])}" if self.history else None,
        )

    def _fail(
        self,
        findings: list[Finding],
        current: AnyPass,
        after: FrozenModel | None,
        cause: Exception | None = None,
    ) -> NoReturn:
        self.source = self.model
        findings = self._placed(findings, current.name)
        if isinstance(current, Pass) and type(current).__module__.startswith("leeboard."):
            findings = [replace(f, fix=OUR_FAULT) if f.severity == "error" else f for f in findings]
        if self.reproducer_dir is not None:
            findings = save_reproducer(
                self.reproducer_dir,
                findings,
                self.model,
                after,
                current.contract | self.allow,
                pass_spec=current.spec,
                execute=self.execute,
            )
        self.findings.extend(findings)
        raise DriftError(findings) from cause

    def _placed(self, findings: Iterable[Finding], pass_name: str | None) -> list[Finding]:
        return [
            replace(f, step=f.step or self.step, pass_name=f.pass_name or pass_name)
            for f in findings
        ]
