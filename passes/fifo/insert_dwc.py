"""Width converters, where neighbours are folded differently."""

from dataclasses import dataclass

from leeboard.ops.finn.base import Stream
from leeboard.passes.base import Pass
from leeboard.passes.fifo.links import find_links, splice
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class InsertDWC(Pass):
    """Puts a width converter on each link whose ends move different numbers of elements a beat.

    A converter keeps the order of the elements, so it cannot help a depthwise window whose two ends
    group the channels differently.
    """

    def run(self, rewriter: Rewriter) -> None:
        for link in find_links(rewriter):
            sent, received = link.sent, link.received
            if sent is None or received is None or sent.lanes == received.lanes:
                continue
            if sent.order != received.order:
                writer, reader = (node.name for node in link.nodes)
                given, wanted = (each.group or each.lanes for each in (sent, received))
                raise LeeboardError(
                    f"{writer} sends a depthwise window {given} elements at a time, but "
                    f"{reader} reads {wanted}, and no width converter can reorder it",
                    f"give {writer} a SIMD equal to the PE of {reader}",
                )
            attrs = {
                "shape": _shape_for_both(sent, received),
                "inWidth": sent.width,
                "outWidth": received.lanes * sent.datatype.bits,
            }
            splice(rewriter, link, "StreamingDataWidthConverter_rtl", attrs, name=None)


def _shape_for_both(sent: Stream, received: Stream) -> tuple[int, ...]:
    """After a flatten the ends have different shapes, and a beat may span rows of either."""
    for shape in (sent.shape, received.shape):
        if shape[-1] % sent.lanes == 0 and shape[-1] % received.lanes == 0:
            return shape
    return (1, sent.size)
