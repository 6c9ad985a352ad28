"""What a property test found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from leeboard.diagnostics.finding import Finding
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.text import model_text
from leeboard.invariants.contract import Contract
from leeboard.isolation.own_code import Line
from leeboard.search.judge.judge import Verdict


@dataclass(frozen=True)
class Fault:
    """A finding and its smallest graph, which is None for one about the whole run."""

    finding: Finding
    before: FrozenModel | None = None
    after: FrozenModel | None = None

    def __str__(self) -> str:
        parts = [str(self.finding)]
        for title, model in (("smallest graph", self.before), ("after the pass", self.after)):
            if model is not None:
                lines = model_text(model, brief=True).splitlines()
                parts += [f"  {title}:", *(f"    {line}" for line in lines)]
        return "\n".join(parts)


class Trial(NamedTuple):
    """A graph on which the pass acted or ran a line in focus, and the preconditions it breaks."""

    model: FrozenModel
    verdict: Verdict
    unmet: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Tested:
    """A pass as a reproducer names it: `spec` loads it again, and `contract` is what it may do."""

    name: str
    spec: str
    contract: Contract


@dataclass(frozen=True)
class Report(Tested):
    """One search's counts and faults, gravest first. `refusals` counts graphs by the reason.

    `reached` holds the traced lines that any graph ran, among them some of its `own_lines`.
    The search was `cut_short` if a time limit ended it, so that another run may differ.
    `familiar` and `stages` are what it learnt for `Excuses.needs`.
    """

    seed: int
    graphs: int
    fired: int
    crashed: int
    refusals: Mapping[str, int]
    faults: tuple[Fault, ...]
    seconds: float
    trials: tuple[Trial, ...] = field(default=(), repr=False)
    own_lines: frozenset[Line] = field(default=frozenset(), repr=False)
    reached: frozenset[Line] = field(default=frozenset(), repr=False)
    cut_short: bool = False
    familiar: frozenset[str] = frozenset()
    stages: frozenset[str] = frozenset()

    @property
    def fired_on(self) -> tuple[FrozenModel, ...]:
        return tuple(
            each.model for each in self.trials if each.verdict.outcome == "fired" and not each.unmet
        )

    @property
    def lines(self) -> int:
        return len(self.own_lines)

    @property
    def lines_reached(self) -> int:
        return len(self.own_lines & self.reached)

    @property
    def refused(self) -> int:
        return sum(self.refusals.values())

    @property
    def findings(self) -> list[Finding]:
        return [fault.finding for fault in self.faults]

    def __str__(self) -> str:
        return (
            f"{self.name}: fired on {self.fired} of {self.graphs} graphs, refused {self.refused}, "
            f"crashed on {self.crashed} "
            f"(seed {self.seed}, {self.seconds:.1f} CPU s{', cut short' * self.cut_short})"
            f"; reached {self.lines_reached} of {self.lines} lines"
        )
