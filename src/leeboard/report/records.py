"""What the page's scripts are told about a build. Nodes name tensors by their place in a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from leeboard.diagnostics.finding import Finding

Facet = Literal["dtype", "shape", "datatype", "layout", "name"]
Role = Literal["input", "output", "constant", ""]


@dataclass(frozen=True)
class Change:
    """An `error` or `warning` has such a finding, and `word` covers a `declared` change.

    No rule objects to a `benign` one, such as a datatype that was filled in or narrowed.
    """

    facet: Facet
    before: str
    after: str
    verdict: Literal["error", "warning", "declared", "benign"]
    word: str = ""


@dataclass(frozen=True)
class TensorView:
    """`was` is its place in the graph before, and `track` its row in the timeline.

    `derived` is what its producer makes it, where the declaration says otherwise.
    """

    name: str
    role: Role
    dtype: str
    shape: str
    datatype: str
    layout: str
    derived: str
    track: int = 0
    was: int | None = None
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class NodeView:
    name: str
    op: str
    hardware: bool
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attrs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class GraphView:
    """The nodes are in an order that can run."""

    nodes: tuple[NodeView, ...]
    tensors: tuple[TensorView, ...]


@dataclass(frozen=True)
class StepView:
    """A column of the timeline. Steps that changed nothing share a `graph`.

    `proof` is `proved`, `sampled` or `refuted`, and empty where the prover was not called.
    """

    name: str
    detail: str
    graph: int
    allow: tuple[str, ...]
    seconds: float | None
    passes: tuple[str, ...]
    proof: str = ""
    proof_note: str = ""


@dataclass(frozen=True)
class FindingView:
    """`column` is the step that brought it in, and `shown_at` one whose graph holds its subject.

    `text` is the finding as a terminal shows it.
    """

    finding: Finding
    column: int | None
    shown_at: int | None
    text: str


@dataclass(frozen=True)
class LayerView:
    name: str
    cycles: float | None
    resources: dict[str, float]


@dataclass(frozen=True)
class FifoView:
    """`peak` is the most beats that it held in a simulation, and `reason` why it is that deep."""

    name: str
    depth: float
    width: float | None
    source: str = ""
    sink: str = ""
    peak: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class FitView:
    """The estimate, width converters included, against a `board`, if one was named.

    `excess` says what that board lacks, and `boards` are all that hold the design.
    """

    total: dict[str, float]
    boards: tuple[str, ...]
    board: str
    capacity: dict[str, float]
    excess: tuple[str, ...]


@dataclass(frozen=True)
class TimingView:
    """What place and route gave. `path` has the nanoseconds of the longest path in each layer."""

    clock_mhz: float
    fmax_mhz: float
    met: bool
    path: dict[str, float]


@dataclass(frozen=True)
class ChoiceView:
    """A point of `leeboard explore`."""

    rate: float
    cycles: float | None
    latency: float | None
    resources: dict[str, float]
    boards: tuple[str, ...]
    command: str


@dataclass(frozen=True)
class HardwareView:
    """`tradeoff` holds (FIFO bits, cycles a frame), and `chosen` this build's own pair."""

    figures: tuple[tuple[str, float], ...]
    layers: tuple[LayerView, ...]
    fifos: tuple[FifoView, ...]
    sized: bool
    tradeoff: tuple[tuple[float, float], ...]
    chosen: tuple[float, float] | None
    fit: FitView | None
    timing: TimingView | None
    choices: tuple[ChoiceView, ...]


@dataclass(frozen=True)
class BuildView:
    """`status` is a Leeboard build's own. `gaps` tells what the page had to leave out.

    The `ports` and `host_nodes` are those of the build's JSON.
    """

    title: str
    status: str
    facts: tuple[tuple[str, str], ...]
    gaps: tuple[str, ...]
    steps: tuple[StepView, ...]
    graphs: tuple[GraphView, ...]
    findings: tuple[FindingView, ...]
    hardware: HardwareView
    clock_ns: float | None
    ports: Sequence[Mapping[str, Any]]
    host_nodes: Sequence[Mapping[str, str]]
