"""FIFOs on the links between layers."""

from collections.abc import Mapping
from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.from_ir import value_type
from leeboard.hardware.sizing import check_depth, fifo_names
from leeboard.ops.finn.plumbing import Fifo
from leeboard.passes.base import Pass
from leeboard.passes.fifo.links import GraphLink, find_links, splice
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError, suggest

_DEFAULT_DEPTH = 2


@dataclass(frozen=True)
class InsertFIFO(Pass):
    """Puts a FIFO on each tensor that `depths` names with a depth above 0.

    With no `depths`, every link that has no FIFO at either end gets one of depth 2, the graph's
    inputs and outputs included. A FIFO is numbered by its link, so its name does not depend on
    which other links get one.
    """

    depths: Mapping[str, int] | None = None

    def run(self, rewriter: Rewriter) -> None:
        links = find_links(rewriter)
        depths = self._depths([link.tensor.name or "" for link in links])
        names = fifo_names(node.name or "" for node in rewriter.graph)
        for link, depth, name in zip(links, depths, names):
            beside = [op.depth for op in map(rewriter.op, link.nodes) if isinstance(op, Fifo)]
            is_served = depth in beside or (beside and self.depths is None)
            if depth and not is_served:
                self._insert(rewriter, link, depth, name)

    def declare_inner(self, rewriter: Rewriter, inner: ir.Value, output: ir.Value) -> None:
        """The new tensor between a layer and its output FIFO has the type of the output."""
        rewriter.declare(inner, value_type(output))

    def _depths(self, tensors: list[str]) -> list[int]:
        if self.depths is None:
            return [_DEFAULT_DEPTH] * len(tensors)
        for tensor, depth in self.depths.items():
            if tensor not in tensors:
                raise LeeboardError(f"{tensor!r} is no link of a layer", suggest(tensor, tensors))
            check_depth(tensor, depth)
        return [self.depths.get(tensor, 0) for tensor in tensors]

    def _insert(self, rewriter: Rewriter, link: GraphLink, depth: int, name: str) -> None:
        shape, lanes = link.stream.shape, link.stream.lanes
        attrs = {
            "depth": depth,
            "folded_shape": (*shape[:-1], shape[-1] // lanes, lanes),
            "normal_shape": shape,
            "impl_style": "rtl",
            "ram_style": "auto",
        }
        fifo = splice(rewriter, link, "StreamingFIFO_rtl", attrs, name)
        if link.received is None:
            self.declare_inner(rewriter, link.tensor, fifo.outputs[0])
