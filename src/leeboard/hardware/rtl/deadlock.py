"""Who waits for whom in a design that has stopped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leeboard.hardware.design import Design
from leeboard.hardware.rtl.harness import LinkState


@dataclass(frozen=True)
class Deadlock:
    """Each layer of `ring` waits for the next, and the last for the first.

    `full` and `empty` are the ring's FIFOs that block their writer and starve their reader. The
    ring is empty only if the Verilog was changed, so that a layer stops of its own accord.
    """

    cycle: int
    ring: tuple[str, ...]
    full: tuple[str, ...]
    empty: tuple[str, ...]

    def __str__(self) -> str:
        if not self.ring:
            return f"deadlock in cycle {self.cycle}: a layer stopped with its frame unfinished"
        marks = dict.fromkeys(self.full, " (full)") | dict.fromkeys(self.empty, " (empty)")
        ring = " -> ".join(name + marks.get(name, "") for name in (*self.ring, self.ring[0]))
        return f"deadlock in cycle {self.cycle}; each waits for the next: {ring}"


def explain_deadlock(
    design: Design, states: Sequence[LinkState], depths: Mapping[str, int], cycle: int
) -> Deadlock:
    """`states` are those of the design's links, and `depths` has every FIFO."""
    import networkx as nx

    waits: nx.DiGraph[str] = nx.DiGraph()
    for link, state in zip(design.links, states):
        if link.source and link.sink and state.valid != state.ready:
            ends = link.source.layer.name, link.sink.layer.name
            waits.add_edge(*(ends if state.valid else ends[::-1]), blocked=state.valid)
    try:
        ring = [edge[:2] for edge in nx.find_cycle(waits)]
    except nx.NetworkXNoCycle:
        ring = []
    fifos = [(name, waits.edges[name, other]["blocked"]) for name, other in ring if name in depths]
    return Deadlock(
        cycle,
        ring=tuple(name for name, _ in ring),
        full=tuple(name for name, blocked in fifos if blocked),
        empty=tuple(name for name, blocked in fifos if not blocked),
    )
