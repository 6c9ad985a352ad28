"""Pairing a graph's inputs, or its outputs, with those that it had before a pass."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from leeboard.graph.frozen import Declaration


@dataclass(frozen=True)
class Ports:
    """The inputs, or the outputs, around a pass. `pairs` are (before, after), in the old order."""

    pairs: tuple[tuple[Declaration, Declaration], ...]
    lost: tuple[Declaration, ...]
    added: tuple[Declaration, ...]
    # The first port that is out of place among those that were kept.
    moved: Declaration | None


def pair_ports(
    before: Sequence[Declaration],
    after: Sequence[Declaration],
    old_identity: Mapping[str, Hashable],
    new_identity: Mapping[str, Hashable],
) -> Ports:
    """Pairs ports by their identity (what computes them), or else by name, type or place."""
    # Under the same names, a rewritten port may only come to look like another, as in a chain.
    is_lookalike = [port.name for port in before] == [port.name for port in after] and (
        Counter(old_identity.get(port.name) for port in before)
        != Counter(new_identity.get(port.name) for port in after)
    )
    clues: list[Callable[[Declaration, Mapping[str, Hashable]], Hashable]] = [
        lambda port, known: (port.name, known.get(port.name)),
        lambda port, known: None if is_lookalike else known.get(port.name),
        lambda port, _: port.name,
        lambda port, _: port.type if len(before) != len(after) else None,
        lambda _port, _: len(before) == len(after) or None,
    ]
    partner: dict[int, int] = {}
    for clue in clues:
        taken = set(partner.values())
        free: dict[Hashable, deque[int]] = {}
        for place, port in enumerate(after):
            if place not in taken and (key := clue(port, new_identity)) is not None:
                free.setdefault(key, deque()).append(place)
        for place, port in enumerate(before):
            if place not in partner and (places := free.get(clue(port, old_identity))):
                partner[place] = places.popleft()
    order = [partner[place] for place in sorted(partner)]
    kept = set(order)
    return Ports(
        pairs=tuple((before[place], after[partner[place]]) for place in sorted(partner)),
        lost=tuple(port for place, port in enumerate(before) if place not in partner),
        added=tuple(port for place, port in enumerate(after) if place not in kept),
        moved=next((after[now] for now, due in zip(order, sorted(order)) if now != due), None),
    )
