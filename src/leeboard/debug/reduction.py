"""The oracles of `leeboard reduce`: how a model fails with a pass, a target or a command.

Each lists a model's `failures`, gravest first. Knowing which one is `wanted` may spare it work.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path

from leeboard.diagnostics.finding import SEVERITIES, Finding
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.io import save_proto
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.targets import check_target, load_target
from leeboard.isolation.failures import fault_kind
from leeboard.isolation.time_limits import time_for
from leeboard.isolation.workers import Death, Pool, Watch
from leeboard.search import Judge, Verdict
from leeboard.search.judge.judge import REPEAT_RULES
from leeboard.search.judge.running import warm_up
from leeboard.search.reduce.reducer import Failure
from leeboard.support.errors import LeeboardError

_CANNOT_RUN = (126, 127)
_PLACEHOLDER = re.compile(r"""(["']?)\{(?:model)?\}\1""")
_MOST_OUTPUT = 1 << 20


def oracle_for(
    spec: str | None,
    target: str | None,
    shell: str | None,
    match: str | None,
    timeout: float,
    memory: int,
    allow: tuple[str, ...],
) -> "PassOracle | TargetOracle | CommandOracle":
    """The oracle that the options of `leeboard reduce` ask for."""
    if [spec, target, shell].count(None) != 2:
        raise LeeboardError(
            "reduce keeps exactly one failure", "give one of --pass, --target and --command"
        )
    if (match is not None and shell is None) or (allow and spec is None):
        raise LeeboardError("--match goes with --command, and --allow with --pass", "leave it out")
    if target is not None:
        return TargetOracle(target)
    if shell is not None:
        return CommandOracle(shell, match, timeout, Pool())
    warm_up()
    return PassOracle(spec or "", allow, Pool(megabytes=memory))


class PassOracle:
    """A pass's faults. Each trial has a process of its own, since one may be a crash or a hang."""

    def __init__(self, spec: str, allow: Iterable[str], pool: Pool) -> None:
        def rehearse(_watch: Watch) -> None:
            # An import that fails politely is left to fail again, with its message.
            with suppress(LeeboardError):
                Judge(spec)

        if isinstance(rehearsal := pool.call(rehearse), Death):
            raise LeeboardError(f"loading {spec} {rehearsal.detail}", "mend its module")
        with _printing_to_stderr():
            self._judge = Judge(spec, allow)
        self._pool = pool
        self.name = self._judge.subject.name
        # Running the graphs costs most, so it is done only if the failure does not show without.
        self._executes = False

    def failures(self, model: FrozenModel, wanted: Failure | None) -> list[Failure]:
        if wanted is not None:
            return self._trial(model, repeat=getattr(wanted.finding, "rule", "") in REPEAT_RULES)
        found = self._trial(model, repeat=False)
        if found and (found[0].finding is None or found[0].finding.severity == "error"):
            return found
        self._executes = True
        deeper = self._trial(model, repeat=True)
        self._executes = deeper[:1] != found[:1]
        return deeper

    def _trial(self, model: FrozenModel, repeat: bool) -> list[Failure]:
        def judged() -> Verdict:
            return replace(
                self._judge.judge(model, repeat=repeat, execute=self._executes), after=None
            )

        verdict = self._judge.in_worker(self._pool, time_for(model), judged)
        if verdict.reason is not None:
            key = _without_particulars(verdict.reason)
            return [Failure(key, f"{self.name} refuses the model: {verdict.reason}")]
        faults = [f for f in verdict.findings if f.severity != "note" and f.rule != "not-checked"]
        return [_failure(finding, _fault_key(finding)) for finding in _gravest_first(faults)]


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """What a module prints, from C too, must not end up in a JSON document."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def _fault_key(finding: Finding) -> Hashable:
    types = (finding.before, finding.after) if finding.rule == "dtype-drift" else None
    return fault_kind(finding, with_line=True), types


class TargetOracle:
    """A node that the back end refuses; failing that, one that it leaves on the host."""

    def __init__(self, target: str) -> None:
        self._target = load_target(target)
        self.name = f"target {target}"

    def failures(self, model: FrozenModel, wanted: Failure | None) -> list[Failure]:
        ops = {node.label: node.op_type for graph in model.graph.walk() for node in graph.nodes}
        found = _gravest_first(check_target(Snapshot(model), self._target).findings)
        return [
            _failure(each, (each.severity, each.why, ops.get(each.node or "")))
            for each in found
            if each.rule != "not-checked"
        ]


class CommandOracle:
    """A shell command fails alike if its exit status and its last line of errors stay the same.

    With a `pattern`, it fails if its output has that, whatever its status.
    """

    name = "the command"

    def __init__(self, command: str, pattern: str | None, timeout: float, pool: Pool) -> None:
        if not command.strip():
            raise LeeboardError("the command is empty", "write it with {} for the model's path")
        try:
            self._pattern = re.compile(pattern) if pattern else None
        except re.error as error:
            raise LeeboardError(f"--match is no regular expression: {error}", "mend it") from error
        self._command = command if _PLACEHOLDER.search(command) else f"{command} {{}}"
        self._timeout, self._pool = timeout, pool

    def failures(self, model: FrozenModel, wanted: Failure | None) -> list[Failure]:
        with tempfile.TemporaryDirectory(prefix="leeboard-") as scratch:
            folder = Path(scratch)
            save_proto(model_proto(model), folder / "model.onnx")
            # In a worker, so that all that the command starts ends with it.
            status = self._pool.call(lambda watch: self._run(folder, watch))
            said, errors = (_tail(folder / name).replace(scratch, "") for name in ("out", "err"))
        if isinstance(status, Death):
            raise LeeboardError(f"running the command {status.detail}", "check the command")
        last = errors.strip().rpartition("\n")[2].strip()
        if wanted is None and status in _CANNOT_RUN:
            raise LeeboardError(f"the command cannot be run: {last}", "check its name and rights")
        if self._pattern is not None:
            match = self._pattern.search(f"{said}\n{errors}")
            return [Failure("match", f"the command prints {match[0]!r}")] if match else []
        if status is None:
            return [Failure("timeout", f"the command takes more than {self._timeout:g} s")]
        description = f"the command exits with status {status}: {last}".removesuffix(": ")
        return [Failure((status, _without_particulars(last)), description)] if status else []

    def _run(self, folder: Path, watch: Watch) -> int | None:
        watch.allow(self._timeout + 1)
        path = str(folder / "model.onnx")
        # The user's own quotes may be another language's, as in `python -c "load('{}')"`.
        line = _PLACEHOLDER.sub(
            lambda found: f"{found[1]}{path}{found[1]}" if found[1] else shlex.quote(path),
            self._command,
        )
        with (folder / "out").open("wb") as out, (folder / "err").open("wb") as err:
            try:
                return subprocess.call(
                    line, shell=True, stdout=out, stderr=err, timeout=self._timeout
                )
            except subprocess.TimeoutExpired:
                return None


def _tail(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _MOST_OUTPUT, 0))
        return file.read().decode(errors="replace")


def _without_particulars(message: str) -> str:
    """Sizes, counts, addresses and lists change as a model shrinks, and the failure does not."""
    return re.sub(r"0x[0-9a-f]+|\d+|\[[^\]]*\]", "#", message)


def _gravest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def _failure(finding: Finding, key: Hashable) -> Failure:
    return Failure(key, f"{finding.severity}[{finding.rule}]: {finding.message}", finding)
