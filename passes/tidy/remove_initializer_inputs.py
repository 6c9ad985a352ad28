from dataclasses import dataclass

from leeboard.graph.ir_values import fed_inputs
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class RemoveInitializerInputs(Pass):
    """Take initializers off the list of inputs, where exporters put every weight."""

    def run(self, rewriter: Rewriter) -> None:
        fed = fed_inputs(rewriter.graph)
        if len(fed) < len(rewriter.graph.inputs):
            rewriter.allow_bare_initializers()
            rewriter.set_interface(inputs=fed)
