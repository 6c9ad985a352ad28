from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.ir_values import array_of, input_of, optional_input
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.windows import window_of


@dataclass(frozen=True)
class FusePadding(RewritePass):
    """`Conv(Pad(x))` is a Conv with more padding, where the Pad adds zeros to the image's axes."""

    op_types = ("Conv",)

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        pad, window = input_of(node, 0).producer(), window_of(node)
        if pad is None or rewriter.kind(pad) != "Pad" or window is None:
            return
        widths = _zero_padding(pad)
        if widths is None or np.any(widths[:, :2]) or np.any(widths < 0):
            rewriter.decline(pad, "only zeros around the image can be added in hardware")
            return
        pads = tuple(int(width) for width in widths[:, 2:].reshape(-1) + window.pads)
        rewriter.set_attrs(node, pads=pads, auto_pad=None)
        rewriter.set_input(node, 0, pad.inputs[0])


def _zero_padding(pad: ir.Node) -> Array | None:
    """[before or after, axis], if the node pads with constant zeros."""
    if pad.attributes.get_string("mode", "constant") != "constant" or optional_input(pad, 3):
        return None
    given = optional_input(pad, 2)
    fill = pad.attributes.get_float("value", 0.0) if given is None else array_of(given)
    widths = pad.attributes.get_ints("pads") or array_of(optional_input(pad, 1))
    if fill is None or np.any(fill) or widths is None:
        return None
    return np.array(widths, np.int64).reshape(2, -1)
