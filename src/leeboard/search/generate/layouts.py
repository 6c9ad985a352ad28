"""Layout annotations that no node of a graph contradicts."""

from collections.abc import Iterator

from leeboard.graph.annotations import Layout
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait
from leeboard.search.generate.tensor import NCHW, NHWC

_SAME = (0, 1, 2, 3)
_NC = ("N", "C")
_Link = tuple[str, tuple[int, ...]]


def true_layouts(graph: FrozenGraph, preferred: Layout = NCHW) -> dict[str, Layout]:
    """A layout for each image and each matrix of activations, where one fits all of its uses.

    Images that nodes tie to one another get layouts together, or not at all. Where both would do,
    the first of them is `preferred`.
    """
    ranks = {name: len(graph.declared.get(name, UNKNOWN).shape or ()) for name in computed(graph)}
    links: dict[str, list[_Link]] = {name: [] for name, rank in ranks.items() if rank == 4}
    needed: dict[str, set[Layout]] = {}
    found: dict[str, Layout] = {name: _NC for name, rank in ranks.items() if rank == 2}
    for node in graph.nodes:
        if kind(node) == "Transpose" and node.inputs[0] in found:
            found = {name: layout for name, layout in found.items() if layout != _NC}
        images = [name for name in (*node.inputs, *node.outputs) if name in links]
        for name in images if (layout := needed_layout(graph, node)) else ():
            needed.setdefault(name, set()).add(layout or ())
        for source, result, perm in _ties(node, images):
            links[source].append((result, perm))
            links[result].append((source, tuple(map(perm.index, _SAME))))
    seen: set[str] = set()
    for root in links:
        for first in () if root in seen else (preferred, NHWC if preferred == NCHW else NCHW):
            labels, fits = _spread(root, first, links)
            seen.update(labels)
            if fits and all(needed.get(name, {each}) == {each} for name, each in labels.items()):
                found |= labels
                break
    return found


def computed(graph: FrozenGraph) -> list[str]:
    """The inputs that are fed, and the tensors that depend on them."""
    found = dict.fromkeys(name for name, _ in graph.fed_inputs)
    for node in graph.nodes:
        if not found.keys().isdisjoint(node.reads):
            found.update(dict.fromkeys(filter(None, node.outputs)))
    return list(found)


def needed_layout(graph: FrozenGraph, node: FrozenNode) -> Layout | None:
    """The layout in which a node takes images, if it takes only one."""
    if has(node, Trait.CHANNELS_FIRST):
        return NCHW
    if has(node, Trait.CHANNELS_LAST) or is_hardware(node):
        return NHWC
    if kind(node) in ("MultiThreshold", "QuantAvgPool2d"):
        return NHWC if node.attrs.get("data_layout") == "NHWC" else NCHW
    if kind(node) in ("MatMul", "XnorPopcountMatMul") and node.inputs[1] in graph.constants:
        return NHWC
    if has(node, Trait.RESIZES):
        old, new = (graph.declared.get(n[0], UNKNOWN).shape for n in (node.inputs, node.outputs))
        if old and new and old != new:
            return NHWC if old[1] != new[1] else NCHW if old[-1] != new[-1] else None
    return None


def _ties(node: FrozenNode, images: list[str]) -> Iterator[tuple[str, str, tuple[int, ...]]]:
    """Pairs of images, and the axis of the first that each axis of the second is."""
    if kind(node) == "Transpose" and len(images) == 2:
        yield images[0], images[1], tuple(node.attrs.get("perm", _SAME[::-1]))
    elif not has(node, Trait.RESHAPES):
        yield from ((images[0], other, _SAME) for other in images[1:])


def _spread(
    root: str, first: Layout, links: dict[str, list[_Link]]
) -> tuple[dict[str, Layout], bool]:
    """The layouts that follow from the root's, and whether they agree and are usual ones."""
    labels, fits = {root: first}, True
    pending = [root]
    for name in pending:
        for other, perm in links[name]:
            layout = tuple(labels[name][axis] for axis in perm)
            if other not in labels:
                pending.append(other)
            fits &= labels.setdefault(other, layout) == layout and layout in (NCHW, NHWC)
    return labels, fits
