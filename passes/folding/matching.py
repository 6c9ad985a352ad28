"""Which layer each entry of a FINN file means.

Entries apply by kind and order. The file's design may have had other layers than ours, so each
kind's entries count only those of our layers that its design would have had under that name.
"""

from collections import Counter

from leeboard.hardware.design import Design, Layer
from leeboard.ops.catalogue import kind as kind_of
from leeboard.ops.finn.elementwise import Elementwise
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.ops.finn.reductions import Pool
from leeboard.passes.folding.folding_file import Entry, FoldingFile
from leeboard.passes.folding.kinds import PLUMBING, RETIRED, WINDOW, style_of


def match_entries(file: FoldingFile, design: Design) -> dict[Entry, Layer]:
    """The entries that mean a layer, in the file's order."""
    matched: dict[Entry, Layer] = {}
    for kind in {entry.kind for entry in file.entries}:
        if kind is not None and kind not in PLUMBING:
            matched |= _pair(file.of_kind(kind), counted_layers(kind, file, design))
    # A layer that its author named is meant by that name.
    by_name = {layer.node.name: layer for layer in design.layers}
    matched |= {e: by_name[e.key] for e in file.entries if e.kind is None and e.key in by_name}
    return {entry: matched[entry] for entry in file.entries if entry in matched}


def layers_of_kind(kind: str, design: Design) -> list[Layer]:
    return [layer for layer in design.layers if kind in (kind_of(layer.node), _retired_kind(layer))]


def counted_layers(kind: str, file: FoldingFile, design: Design) -> list[Layer]:
    """The layers that the file's entries of a kind are numbered over."""
    layers = layers_of_kind(kind, design)
    if kind in RETIRED:
        return layers
    retired = {each for each in RETIRED if file.of_kind(each)}
    layers = [layer for layer in layers if _retired_kind(layer) not in retired]
    if kind == WINDOW:
        return _counted_windows(layers, file, design)
    if kind == "Thresholding":
        return _counted_thresholds(layers, file, design)
    return layers


def _retired_kind(layer: Layer) -> str | None:
    op = layer.op
    if isinstance(op, Pool) and op.function == "MaxPool":
        return "StreamingMaxPool"
    if isinstance(op, Elementwise) and op.rhs_style == "const":
        return "ChannelwiseOp"
    if isinstance(op, Elementwise) and op.function == "Add":
        return "AddStreams"
    if isinstance(op, SlidingWindow) and op.taps == 1:
        return "DownSampler"
    return None


def _counted_windows(windows: list[Layer], file: FoldingFile, design: Design) -> list[Layer]:
    """FINN's retired max pool needed no window, and its files often have no entry for it."""
    pools = layers_of_kind("StreamingMaxPool", design)
    pooling = {link.source.layer for p in pools for link in design.links_into(p) if link.source}
    others = [window for window in windows if window not in pooling]
    if file.of_kind("StreamingMaxPool"):
        return others
    return windows if file.of_kind("Pool") or file.layer_count(WINDOW) > len(others) else others


def _counted_thresholds(layers: list[Layer], file: FoldingFile, design: Design) -> list[Layer]:
    """FINN may have left an input's quantiser on the host: then its file starts with a product."""
    inner = [layer for layer in layers if all(link.source for link in design.links_into(layer))]
    activations = [
        layer
        for layer in inner
        for link in design.links_into(layer)
        if link.source and isinstance(link.source.layer.op, DotProductOp)
    ]
    first = file.of_kind("Thresholding", "MVAU", "VVAU")[0]
    complete = file.layer_count("Thresholding") in (len(inner), len(activations))
    return inner if complete and first.kind != "Thresholding" else layers


def _pair(entries: list[Entry], layers: list[Layer]) -> dict[Entry, Layer]:
    if by_style := _pair_by_style(entries, layers):
        return by_style
    positions = _positions(entries)
    return {entry: layers[place] for entry, place in positions.items() if place < len(layers)}


def _pair_by_style(entries: list[Entry], layers: list[Layer]) -> dict[Entry, Layer]:
    """Where the design is specialised as the file's was, each style is numbered on its own."""
    styled = {
        entry: [layer for layer in layers if style_of(layer.op) == entry.style] for entry in entries
    }
    if all(entry.number < len(alike) for entry, alike in styled.items()):
        return {entry: alike[entry.number] for entry, alike in styled.items()}
    return {}


def _positions(entries: list[Entry]) -> dict[Entry, int]:
    """`_hls` and `_rtl` entries that repeat a number interleave in the order of the file."""
    if len({entry.number for entry in entries}) == len(entries):
        return {entry: entry.number for entry in entries}
    rising = sorted(entries, key=lambda entry: entry.number)
    queues = {e.style: [each for each in rising if each.style == e.style] for e in entries}
    passed: Counter[str | None] = Counter()
    positions = {}
    for slot in entries:
        entry = queues[slot.style].pop(0)
        passed[entry.style] = entry.number + 1
        positions[entry] = passed.total() - 1
    return positions
