"""Folding findings into their causes: what follows from one is listed beneath it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from leeboard.diagnostics.finding import SEVERITIES, Finding
from leeboard.invariants.rule import Rule
from leeboard.invariants.scope import Scope
from leeboard.invariants.snapshot import Snapshot

_EFFECTS_SHOWN = 8


def fold_effects(
    findings: Sequence[Finding], snapshot: Snapshot, rules: Mapping[str, Rule]
) -> list[Finding]:
    """The causes among `findings`, most severe first, each with its effects."""
    causes = _Causes(findings, rules)
    if len(findings) > 1:
        may_follow = any(rules[f.rule].follows or rules[f.rule].executes for f in findings)
        for scope in snapshot.scopes if may_follow else ():
            causes.sweep(scope)
        causes.group()
    effects: dict[int, list[Finding]] = {}
    for index, finding in enumerate(findings):
        effects.setdefault(causes.root(index), []).append(finding)
    outputs = {name for name, _ in snapshot.graph.outputs}
    folded = [_folded(findings[root], found, outputs) for root, found in effects.items()]
    return sorted(folded, key=lambda finding: SEVERITIES.index(finding.severity))


class _Causes:
    """A forest over the findings' indices, in which each effect points to its cause."""

    def __init__(self, findings: Sequence[Finding], rules: Mapping[str, Rule]) -> None:
        self._findings, self._rules = findings, rules
        self._cause = list(range(len(findings)))
        self._on: dict[str, list[int]] = {}
        for index, finding in enumerate(findings):
            if finding.tensor:
                self._on.setdefault(finding.tensor, []).append(index)

    def root(self, index: int) -> int:
        while self._cause[index] != index:
            self._cause[index] = index = self._cause[self._cause[index]]
        return index

    def sweep(self, scope: Scope) -> None:
        """Attaches each finding to its cause upstream, in one pass over the scope's nodes.

        A static flaw explains nothing beyond a declared tensor that has no finding. An error
        explains what a run shows anywhere after it.
        """
        near: dict[str, dict[str, int]] = {}
        error_above: dict[str, int] = {}
        steps = [((), (name,)) for name in self._on if name not in scope.graph.producers]
        for reads, writes in [*steps, *((scope.reads(node), node.outputs) for node in scope.nodes)]:
            upstream = {rule: i for name in reads for rule, i in near.get(name, {}).items()}
            error = next((error_above[name] for name in reads if name in error_above), None)
            for name in writes:
                own = {self._findings[index].rule: index for index in self._on.get(name, ())}
                reaching = error
                if reaching is None:
                    reaching = next((i for i in own.values() if self._is_static_error(i)), None)
                for index in self._on.get(name, ()):
                    self._attach(index, upstream, own, reaching)
                if own or (upstream and name not in scope.graph.declared):
                    near[name] = own or upstream
                if reaching is not None:
                    error_above[name] = reaching

    def group(self) -> None:
        first: dict[tuple[str, str], int] = {}
        for index, finding in enumerate(self._findings):
            if self._cause[index] == index and self._rules[finding.rule].grouped:
                self._cause[index] = first.setdefault((finding.rule, finding.severity), index)

    def _is_static_error(self, index: int) -> bool:
        finding = self._findings[index]
        return finding.severity == "error" and not self._rules[finding.rule].executes

    def _attach(
        self, index: int, upstream: Mapping[str, int], own: Mapping[str, int], error: int | None
    ) -> None:
        finding = self._findings[index]
        rule = self._rules[finding.rule]
        candidates = [
            near[name] for near in (upstream, own) for name in rule.follows if name in near
        ]
        if rule.executes and error is not None:
            candidates.append(error)
        rank = SEVERITIES.index(finding.severity)
        for root in map(self.root, candidates):
            severe_enough = SEVERITIES.index(self._findings[root].severity) <= rank
            if self._cause[index] == index and root != index and severe_enough:
                self._cause[index] = root


def with_effects(cause: Finding, effects: Sequence[Finding]) -> Finding:
    return replace(cause, effects=cause.effects + first_few(list(map(_line, effects))))


def first_few(effects: Sequence[str]) -> tuple[str, ...]:
    """The lines to list beneath a finding."""
    rest = len(effects) - _EFFECTS_SHOWN
    return (*effects[:_EFFECTS_SHOWN], f"and {rest} more") if rest > 0 else tuple(effects)


def _folded(cause: Finding, family: Sequence[Finding], outputs: set[str]) -> Finding:
    """The cause with its effects. One on an output comes first, and is named in the message."""
    effects = sorted((f for f in family if f is not cause), key=lambda f: f.tensor not in outputs)
    if effects and effects[0].tensor in outputs and cause.tensor not in outputs:
        cause = replace(cause, message=f"{cause.message} (output {effects[0].tensor} is affected)")
    return with_effects(cause, effects)


def _line(effect: Finding) -> str:
    words = re.split(r"[\s,;()]+", effect.message)
    if effect.tensor is None or effect.tensor in words or effect.tensor.split("_out")[0] in words:
        return effect.message
    return f"{effect.tensor}: {effect.message}"
