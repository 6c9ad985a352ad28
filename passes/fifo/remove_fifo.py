"""Taking the FIFOs out, so that a design can be sized afresh."""

from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.ir_values import input_of, static_shape
from leeboard.passes.base import RewritePass
from leeboard.passes.fifo.links import drop_certificate
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class RemoveFIFO(RewritePass):
    """Replaces each FIFO by a wire, unless that would change a tensor's shape, or leave an
    output with no layer to send it.
    """

    op_types = ("StreamingFIFO",)

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        written, read = input_of(node, 0), node.outputs[0]
        if static_shape(written) != static_shape(read):
            return
        if read.is_graph_output() and (written.producer() is None or written.is_graph_output()):
            return
        rewriter.replace(read, written)
        drop_certificate(rewriter)
