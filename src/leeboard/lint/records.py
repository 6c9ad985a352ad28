"""What workers are asked, and what they answer. Graphs travel as serialised protobuf."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from leeboard.diagnostics.finding import Finding
from leeboard.isolation.failures import crashed, fault_kind
from leeboard.isolation.own_code import Line
from leeboard.search import Budget

# A serialised model, or the file of one.
Graph = bytes | Path
COUNTS = ("graphs", "fired", "refused", "crashed")


class LineRange(NamedTuple):
    """The lines of one function or class."""

    file: Path
    first: int
    last: int


@dataclass(frozen=True)
class Subject:
    """A pass. `code` is its definition, then its helpers'; `files` is all that it imports.

    `is_named` tells that the user named it, and not only its module. `moved_from` is its spec at
    the base, where that is another. It gets this `share` of the default budget.
    """

    spec: str
    name: str
    code: tuple[LineRange, ...]
    files: frozenset[Path]
    is_named: bool
    moved_from: str | None = None
    share: float = 1.0

    @property
    def base_spec(self) -> str:
        return self.moved_from or self.spec

    @property
    def source(self) -> str | None:
        return f"{self.code[0].file}:{self.code[0].first}" if self.code else None


@dataclass(frozen=True)
class Unloadable:
    """A module or a pass that could not be imported or made."""

    entry: str
    cause: str
    remedy: str = ""
    source: str | None = None

    def finding(self) -> Finding:
        fields = {"pass_name": self.entry, "source": self.source, "fix": self.remedy or None}
        return crashed(self.cause, "does not load", **fields)


@dataclass(frozen=True)
class Listing:
    """The passes that an entry names. The `needy` ones cannot be made without arguments."""

    subjects: list[Subject] = field(default_factory=list)
    broken: list[Unloadable] = field(default_factory=list)
    needy: list[Subject] = field(default_factory=list)


@dataclass(frozen=True)
class Order:
    """A worker's job: search from `models` on, if there is a `budget`, and judge all `graphs`.

    Of the `unchecked` ones only the result is wanted. The search is steered towards `focus`.
    `fatal` is a graph on which an earlier worker died: each graph then gets its own process.
    """

    spec: str
    allow: tuple[str, ...]
    megabytes: int
    seed: int = 0
    budget: Budget | None = None
    strict: bool = False
    focus: frozenset[Line] = frozenset()
    unchecked: frozenset[Graph] = frozenset()
    models: tuple[Path, ...] = ()
    graphs: tuple[Graph, ...] = ()
    keeps_observations: bool = False
    locates: bool = False
    fatal: Graph | None = None


@dataclass(frozen=True)
class Observation:
    """What a pass did to one graph. `result` is equal for results that differ only in names.

    `needs` is known to the search that made the graph, and names what is unusual in it.
    """

    outcome: str
    findings: tuple[Finding, ...]
    result: Hashable
    nodes: int
    after: bytes | None = None
    refusal: Finding | None = None
    needs: frozenset[str] | None = None

    @property
    def has_failed(self) -> bool:
        return bool(self.kinds or self.refusal)

    @property
    def kinds(self) -> Counter[Hashable]:
        return Counter(fault_kind(each) for each in self.findings if each.severity != "note")

    def shows(self, finding: Finding) -> bool:
        if finding.rule == "never-fired":
            return self.outcome != "fired"
        return fault_kind(finding) in self.kinds

    def own(self, finding: Finding) -> Finding:
        """Its own finding of that kind, with its lines; failing that, the one given."""
        return next((f for f in self.findings if fault_kind(f) == fault_kind(finding)), finding)


@dataclass(frozen=True)
class Evidence:
    """A finding, with the graph that shows it and what the pass made of that."""

    finding: Finding
    before: Graph | None = None
    after: bytes | None = None


def graphs_of(faults: Iterable[Evidence]) -> list[Graph]:
    return [fault.before for fault in faults if fault.before is not None]


@dataclass(frozen=True)
class Answer:
    """What a worker found. If the pass could not be run, `failure` says why, as its one fault.

    `excuses` names those that the pass has. The other fields are those of a search's `Report`.
    """

    faults: tuple[Evidence, ...] = ()
    observations: Mapping[Graph, Observation] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS, 0))
    contract: frozenset[str] = frozenset()
    seconds: float = 0.0
    failure: str | None = None
    excuses: frozenset[str] = frozenset()
    own_lines: frozenset[Line] = frozenset()
    reached: frozenset[Line] = frozenset()
    cut_short: bool = False

    @classmethod
    def failed(cls, why: Unloadable) -> "Answer":
        return cls((Evidence(why.finding()),), failure=why.cause)
