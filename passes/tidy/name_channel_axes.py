from dataclasses import dataclass

from leeboard.graph.from_ir import freeze_ir
from leeboard.ops.catalogue import kind
from leeboard.ops.qonnx.threshold_layouts import LAYOUTS, threshold_axes
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class NameChannelAxes(Pass):
    """Give a MultiThreshold of rank 3 the `data_layout` that the graph around it shows."""

    def run(self, rewriter: Rewriter) -> None:
        nodes = [node for node in rewriter.graph if kind(node) == "MultiThreshold"]
        axes = threshold_axes(freeze_ir(rewriter.model)) if nodes else {}
        for node in nodes:
            if axis := axes.get(node.outputs[0].name or ""):
                rewriter.set_attrs(node, data_layout=LAYOUTS[axis])
