"""The result of checking a graph against a target."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal

from leeboard.diagnostics.finding import Finding
from leeboard.diagnostics.wording import printable, table

Place = Literal["accelerator", "host", "refused"]


@dataclass(frozen=True)
class Placement:
    """Where one node runs. `why` is empty on the accelerator."""

    node: str
    op: str
    place: Place
    why: str = ""


@dataclass(frozen=True)
class TargetReport:
    """`placements` are in the order that the nodes run, without those on constants alone."""

    target: str
    placements: tuple[Placement, ...]
    findings: tuple[Finding, ...]

    def to_json(self) -> dict[str, Any]:
        return {"target": self.target, "placements": [asdict(each) for each in self.placements]}

    def table(self) -> str:
        rows = [("node", "op", "place", "why")]
        rows += [(each.node, each.op, each.place, each.why) for each in self.placements]
        count = Counter(each.place for each in self.placements)
        tally = (
            f"{self.target}: {count['accelerator']} on the accelerator, {count['host']} on the "
            f"host, {count['refused']} refused"
        )
        return "\n".join([*table(rows), printable(tally)])
