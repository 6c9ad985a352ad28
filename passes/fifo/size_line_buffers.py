"""The sizes of line buffers, which are chosen with the depths of the FIFOs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from leeboard.hardware.parts.line_buffer import SPARE_WORDS
from leeboard.ops.finn.base import HardwareOp
from leeboard.passes.base import Pass
from leeboard.passes.fifo.links import drop_certificate
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class SizeLineBuffers(Pass):
    """Gives a line buffer so many words beyond its window's span, by the tensor that it sends.

    Each that is left out gets its usual size again, with which its layer never idles.
    """

    spare_words: Mapping[str, int] = field(default_factory=dict)

    def run(self, rewriter: Rewriter) -> None:
        for node in rewriter.graph:
            if not isinstance(rewriter.op(node), HardwareOp):
                continue
            words = self.spare_words.get(node.outputs[0].name or "")
            if node.attributes.get_int(SPARE_WORDS) != words:
                rewriter.set_attrs(node, **{SPARE_WORDS: words})
                drop_certificate(rewriter)
