"""What a FIFO waits for, in terms of the design's forks and joins."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from leeboard.graph.traversal import reachable

Link = tuple[str, str]


def reason_for(link: Link, waiting: Sequence[str], links: Sequence[Link]) -> str:
    """`waiting` are the layers, in order, that would wait for each other if it were shallower."""
    before, after = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for source, sink in (each for each in links if all(each)):
        before[sink].append(source)
        after[source].append(sink)
    earlier, later = _reach(link[0], before), _reach(link[1], after)
    beside = [name for name in waiting if name not in earlier | later]
    joins = (name for name in waiting if name in later and len(before[name]) > 1)
    for join in joins:
        if branch := [name for name in beside if join in _reach(name, after)]:
            ends = " to ".join(dict.fromkeys((branch[0], branch[-1])))
            return f"{join} waits for the branch {'from ' * (len(branch) > 1)}{ends}"
    others = [name for name in waiting if name in earlier | later]
    return f"it evens out the flow from {others[0]} to {others[-1]}" if others[1:] else ""


def _reach(start: str, neighbours: Mapping[str, Sequence[str]]) -> set[str]:
    return reachable([start], lambda name: neighbours.get(name, ()))
