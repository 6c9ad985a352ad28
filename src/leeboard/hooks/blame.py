"""Naming the innermost transformation and the line behind each finding of a faulty run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from leeboard.artifacts.reproducer import save_reproducer
from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.to_proto import copy_proto
from leeboard.hooks.capture import CapturedRun
from leeboard.hooks.session import allowed, findings_of, harmless, position, sessions
from leeboard.invariants.contract import Contract
from leeboard.invariants.proof import refutation
from leeboard.isolation.blame import with_sources
from leeboard.isolation.replay import replaying
from leeboard.support.errors import LeeboardError

Suspect = tuple[CapturedRun, Finding]


def blamed(
    run: CapturedRun,
    findings: Sequence[Finding],
    contract: Contract,
    step: str | None,
    reproducer_dir: Path | None = None,
) -> list[Finding]:
    """The findings of `run`, with their step, pass, source and reproducer."""
    placed = [replace(finding, step=step, pass_name=run.name) for finding in findings]
    settings = sessions[-1].settings
    grave = settings.suppressions.keep(at_least(placed, "warning"))
    if not grave:
        return placed
    named = grave
    with harmless(f"the source of {grave[0].rule}"):
        named = _traced(run, grave, contract)
        if folder := settings.reproducer_dir or reproducer_dir:
            named = _with_reproducer(run, named, contract, folder)
    traced = set(grave)
    return named + [finding for finding in placed if finding not in traced]


def _traced(run: CapturedRun, grave: list[Finding], contract: Contract) -> list[Finding]:
    suspects = _inner_suspects(run, contract) if run.name else []
    culprits = {finding: closest(finding, suspects) or (run, finding) for finding in grave}
    sources: dict[Suspect, str | None] = {}
    for culprit in dict(culprits.values()):
        own = [finding for r, finding in culprits.values() if r is culprit]
        sources |= {(culprit, f): source for f, source in zip(own, _sources(culprit, own))}
    return [
        replace(finding, pass_name=culprit.name, source=sources[culprit, own])
        for finding, (culprit, own) in culprits.items()
    ]


def closest(finding: Finding, suspects: Sequence[Suspect]) -> Suspect | None:
    """The first suspect with the same fault; its tensor may have been renamed since."""
    fault = (finding.rule, finding.before, finding.after)
    alike = [(run, f) for run, f in suspects if (f.rule, f.before, f.after) == fault]
    same = [(run, f) for run, f in alike if (f.tensor, f.node) == (finding.tensor, finding.node)]
    return next(iter(same or alike), None)


def _inner_suspects(run: CapturedRun, contract: Contract) -> list[Suspect]:
    """Replay, checking each transformation that it calls; the innermost end first."""
    suspects: list[Suspect] = []

    def observe(inner: CapturedRun) -> None:
        suspects.extend((inner, f) for f in findings_of(inner, inner.contract | contract))

    if run.again:
        # A replay ends early where it would write files, and what it found until then stands.
        with _unchecked(observe), replaying(run.random_state), suppress(Exception, SystemExit):
            run.again(copy_proto(run.before.model))
    return suspects


def _sources(run: CapturedRun, findings: list[Finding]) -> list[str | None]:
    if run.again:
        ends = run.before.model, run.after.snapshot.model
        with _unchecked(None):
            findings = with_sources(run.again, *ends, findings, random_state=run.random_state)
    return [finding.source for finding in findings]


@contextmanager
def _unchecked(observer: Callable[[CapturedRun], None] | None) -> Iterator[None]:
    saved = dict(vars(position))
    position.replaying, position.observer, position.inner, position.step = (
        True,
        observer,
        set(),
        None,
    )
    try:
        yield
    finally:
        vars(position).update(saved)


def _with_reproducer(
    run: CapturedRun, findings: list[Finding], contract: Contract, root: Path
) -> list[Finding]:
    if not at_least(findings, "error"):
        return findings
    session = sessions[-1]
    session.reproducers += 1
    contract |= run.contract | allowed()
    try:
        return save_reproducer(
            root / str(session.reproducers),
            findings,
            run.before.model,
            run.after.model,
            contract,
            execute=session.settings.execute,
            proof=refutation(findings, run.before.snapshot, run.after.snapshot, contract),
        )
    except LeeboardError as error:
        session.write(f"no reproducer was saved: {error.cause}")
        return findings
