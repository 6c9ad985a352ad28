from dataclasses import dataclass

import onnx_ir as ir

from leeboard.passes.base import RewritePass
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.windows import window_of, zero_border


@dataclass(frozen=True)
class FusePadding(RewritePass):
    """`Conv(Pad(x))` is a Conv with more padding, where the Pad adds zeros to the image's axes."""

    op_types = ("Conv",)

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        pad, window = producer_of(node.inputs[0], "Pad"), window_of(node)
        if pad is None or window is None:
            return
        if (border := zero_border(pad)) is None:
            return
        pads = tuple(own + added for own, added in zip(window.pads, border))
        rewriter.set_attrs(node, pads=pads, auto_pad=None)
        rewriter.set_input(node, 0, pad.inputs[0])
