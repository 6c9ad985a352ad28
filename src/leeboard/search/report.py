"""What a property test found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from leeboard.diagnostics.finding import Finding
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.text import model_text
from leeboard.invariants.contract import Contract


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


@dataclass(frozen=True)
class Tested:
    """A pass as a reproducer names it: `spec` loads it again, and `contract` is what it may do."""

    name: str
    spec: str
    contract: Contract


@dataclass(frozen=True)
class Report(Tested):
    """One search's counts and faults, gravest first. `refusals` counts graphs by the reason."""

    seed: int
    graphs: int
    fired: int
    crashed: int
    refusals: Mapping[str, int]
    faults: tuple[Fault, ...]
    seconds: float
    fired_on: tuple[FrozenModel, ...] = field(default=(), repr=False)

    @property
    def refused(self) -> int:
        return sum(self.refusals.values())

    @property
    def findings(self) -> list[Finding]:
        return [fault.finding for fault in self.faults]

    def __str__(self) -> str:
        return (
            f"{self.name}: fired on {self.fired} of {self.graphs} graphs, refused {self.refused}, "
            f"crashed on {self.crashed} (seed {self.seed}, {self.seconds:.1f} CPU s)"
        )
