from dataclasses import dataclass

from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class RemoveInitializerInputs(Pass):
    """Take initializers off the list of inputs, where exporters put every weight."""

    def run(self, rewriter: Rewriter) -> None:
        fed = [value for value in rewriter.graph.inputs if not value.is_initializer()]
        if len(fed) < len(rewriter.graph.inputs):
            rewriter.allow_bare_initializers()
            rewriter.set_interface(inputs=fed)
