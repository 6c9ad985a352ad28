"""What is not held against a pass that tells the checker nothing about its edits."""

from collections.abc import Sequence
from dataclasses import replace

from leeboard.diagnostics.finding import Finding, at_least
from leeboard.graph.frozen import FrozenGraph


def may_be_mismatched(findings: Sequence[Finding], before: FrozenGraph, after: FrozenGraph) -> bool:
    """Whether each fault rests on matching a tensor with another, though its node still writes it.

    Structure can mislead: after `x * 1` has become a copy, or where two branches look alike.
    """

    def has_stayed(name: str) -> bool:
        old, new = before.producers.get(name), after.producers.get(name)
        return old is not None and new is not None and old.name == new.name

    faults = at_least(findings, "warning")
    return bool(faults) and all(
        f.was and f.tensor != f.was and has_stayed(f.tensor or "") for f in faults
    )


def without_blame(finding: Finding, before: FrozenGraph, after: FrozenGraph) -> Finding:
    """A note, if a new tensor lacks annotations that no other tensor has lost."""
    name = finding.tensor or ""
    if finding.rule != "annotation-lost" or name in before.constants:
        return finding
    was = finding.was or ""
    is_kept = was in after.producers and after.annotations.get(was) == before.annotations.get(was)
    is_spare = is_kept and name not in dict(after.outputs) and _is_spare(name, was, before, after)
    return replace(finding, severity="note") if is_spare or name in after.constants else finding


def _is_spare(name: str, was: str, before: FrozenGraph, after: FrozenGraph) -> bool:
    """Whether it is only copied into `was`, or repeats it and took none of its readers."""
    readers = [(node.op_type, node.outputs) for node in after.consumers.get(name, ())]
    if readers == [("Identity", (was,))]:
        return True
    own = after.producers.get(name)
    repeats = name != was and own is not None and own.op_type == after.producers[was].op_type
    return repeats and len(after.consumers.get(was, ())) >= len(before.consumers.get(was, ()))
