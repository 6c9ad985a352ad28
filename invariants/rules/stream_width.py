import math
from collections import Counter
from dataclasses import replace

from leeboard.diagnostics.finding import Severity
from leeboard.hardware.design import Design, InnerLink, Layer
from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.matching.copies import originals
from leeboard.invariants.rule import Change, Example, Finding, Findings, Rule, Snapshot
from leeboard.ops.catalogue import kind
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.finn.matrix import MVAU, VVAU
from leeboard.ops.finn.plumbing import Fifo, WidthConverter
from leeboard.ops.finn.reductions import Pool

_EXAMPLE = """
    g (float[1,8] x) => (int64[1,1] y) {
        t = finn.StreamingFIFO<depth=2, folded_shape=[1,2,4], dataType="INT4">(x)
        y = finn.LabelSelect<Labels=8, K=1, PE=%d, inputDataType="INT4">(t)
    }
"""


class StreamWidth(Rule):
    """The two ends of a link disagree on its width, its beats a frame, or its order of elements.

    Neighbours may be folded differently until width converters are inserted, so this is a flaw
    only in a graph that has a converter or a FIFO. In any other, it is reported where a link
    fitted before the pass and no longer does, unless the contract allows `folding`. A link
    that did not fit before a pass that adds only FIFOs gives a note.

    No converter mends the order of a depthwise window, which is sent SIMD channels at a time and
    must be read that way. That order is not written in the graph, but follows from FINN's
    kernels, so breaking it is a warning.
    """

    name = "stream-width"
    follows = ("folding", "stream-datatype")
    grouped = True
    bad = Example(_EXAMPLE % 2)
    good = Example(_EXAMPLE % 4)

    def flaws(self, snapshot: Snapshot) -> Findings:
        hardware = snapshot.memo(hardware_layers)
        if not hardware.plumbing:
            return
        yield from (self._width(link) for link in hardware.inner_links if not link.fits)
        for layer in hardware.plumbing:
            yield from self._beats(layer)
        yield from self._orders(hardware)

    def retell(self, flaw: Finding, change: Change) -> Finding:
        """A first FIFO only brings an old misfit to light; a first converter should mend it."""
        if (flaw.tensor, flaw.before, flaw.after) not in change.memo(_old_misfits):
            return flaw
        return replace(flaw, severity="note", why="the link did not fit before the pass either")

    def changes(self, change: Change) -> Findings:
        old, new = (each.memo(hardware_layers) for each in (change.before, change.after))
        if new.plumbing or change.contract.allows("folding"):
            return
        # A tensor with several readers may have fitted only some of them.
        was = change.matching.was
        fitted = Counter(link.tensor for link in old.inner_links if link.fits)
        fitted -= Counter(was.get(link.tensor, "") for link in new.inner_links if link.fits)
        for link in new.inner_links:
            if not link.fits and was.get(link.tensor) in fitted:
                found = self._width(link)
                severity: Severity = "error" if old.plumbing else "warning"
                yield replace(found, severity=severity, fix=f"{found.fix}, or allow `folding`")

    def _width(self, link: InnerLink) -> Finding:
        (writer, _, sent), (reader, _, received) = link.source, link.sink
        return self.finding(
            f"{writer.node.label} sends {sent.width} bits a beat, but {reader.node.label} reads "
            f"{received.width}",
            tensor=link.tensor,
            node=reader.node,
            before=f"{sent.width} bits",
            after=f"{received.width} bits",
            why=f"a frame is {sent.beats} beats of {sent.lanes} x {sent.datatype} at one end, and "
            f"{received.beats} of {received.lanes} x {received.datatype} at the other",
            fix="insert a width converter, or fold the two layers alike",
        )

    def _beats(self, layer: Layer) -> Findings:
        folded = layer.op.folded_shape if isinstance(layer.op, Fifo) else None
        for tensor, stream in layer.writes if folded else (*layer.writes, *layer.reads):
            size = stream.size
            moved = math.prod(folded) if folded else size
            if moved != size or size % stream.lanes:
                beats = moved / stream.lanes
                yield self.finding(
                    f"{layer.node.label} moves {beats:g} beats of {stream.lanes} elements a frame, "
                    f"but {tensor} has {size} elements",
                    tensor=tensor,
                    node=layer.node,
                    fix="give it the folded shape of the layer next to it",
                )
                return

    def _orders(self, hardware: Design) -> Findings:
        windows: dict[str, Layer] = {}
        for link in hardware.inner_links:
            tensor, writer, reader = link.tensor, link.source.layer, link.sink.layer
            source = writer if isinstance(writer.op, SlidingWindow) else windows.get(tensor)
            if source is None or not isinstance(window := source.op, SlidingWindow):
                continue
            if reader.is_plumbing:
                windows.update((name, source) for name, _ in reader.writes)
            elif isinstance(reader.op, VVAU | Pool | MVAU) and window.taps > 1:
                sent = window.simd if window.depthwise else window.channels
                read = window.channels if isinstance(reader.op, MVAU) else reader.op.pe
                if sent != read:
                    yield self.finding(
                        f"{source.node.label} sends each window {sent} channels at a time, but "
                        f"{reader.node.label} reads it {read} at a time",
                        tensor=tensor,
                        node=reader.node,
                        severity="warning",
                        why="a width converter keeps the order, so taps are taken for channels",
                        fix="a window for a VVAU or Pool must be depthwise, with SIMD equal to the "
                        "reader's PE; one for an MVAU must not be depthwise",
                    )


def _old_misfits(change: Change) -> set[tuple[str, str, str]]:
    """The links, with their two widths, that only the graph's first FIFOs have made a flaw."""
    old, new = (each.memo(hardware_layers) for each in (change.before, change.after))
    if old.plumbing or any(isinstance(layer.op, WidthConverter) for layer in new.layers):
        return set()
    widths = {link.tensor: _widths(link) for link in old.inner_links}
    was = change.matching.was
    fifos = originals(change.after.main.nodes, lambda node: kind(node) == "StreamingFIFO")
    return {
        (link.tensor, *_widths(link))
        for link in new.inner_links
        for name in (link.tensor, fifos.get(link.tensor, link.tensor))
        if widths.get(was.get(name, "")) == _widths(link)
    }


def _widths(link: InnerLink) -> tuple[str, str]:
    return f"{link.source.stream.width} bits", f"{link.sink.stream.width} bits"
