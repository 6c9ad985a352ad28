"""Saving the inputs on which `check` found a step refuted."""

from dataclasses import replace
from pathlib import Path

from leeboard.artifacts.reproducer import save_reproducer
from leeboard.diagnostics.codes.checks import NotChecked, NotEquivalent
from leeboard.interop.timeline import CheckedStep, Timeline
from leeboard.support.errors import LeeboardError


def with_witnesses(timeline: Timeline, root: Path) -> Timeline:
    """The timeline, with each refutation's finding citing its saved reproducer."""
    several = sum(bool(step.proof and step.proof.finding) for step in timeline.steps) > 1
    steps = (
        _saved(step, root / str(n) if several else root) for n, step in enumerate(timeline.steps)
    )
    return Timeline(tuple(steps))


def _saved(step: CheckedStep, folder: Path) -> CheckedStep:
    own = [finding for finding in step.findings if finding.rule == NotEquivalent.name]
    if not own or step.proof is None or step.proof.models is None:
        return step
    rest = [finding for finding in step.findings if finding not in own]
    if folder.resolve() in step.path.resolve().parents:
        # This is the replay of a reproducer, which is there already.
        return step
    try:
        own = save_reproducer(folder, own, *step.proof.models, step.contract, proof=step.proof)
    except LeeboardError as error:
        message = f"the input that shows it was not saved: {error.cause}"
        rest.append(
            NotChecked.finding(message, step=step.step, fix="name another --reproducer-dir")
        )
    return replace(step, findings=(*own, *rest))
