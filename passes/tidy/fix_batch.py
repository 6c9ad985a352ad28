from dataclasses import dataclass

from leeboard.graph.from_ir import value_type
from leeboard.invariants.contract import Contract
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class FixBatch(Pass):
    """Set a dynamic first dim of each input to 1: an accelerator takes a frame at a time."""

    contract = Contract.of("interface")

    def run(self, rewriter: Rewriter) -> None:
        symbols = set()
        for value in rewriter.graph.inputs:
            declared = value_type(value)
            if declared.shape and not isinstance(declared.shape[0], int):
                symbols.add(declared.shape[0])
                rewriter.declare(value, declared._replace(shape=(1, *declared.shape[1:])))
        symbols.discard(None)
        outputs = (value for node in rewriter.graph for value in node.outputs)
        for value in (*rewriter.graph.inputs, *outputs) if symbols else ():
            declared = value_type(value)
            if declared.shape:
                fixed = tuple(1 if dim in symbols else dim for dim in declared.shape)
                rewriter.declare(value, declared._replace(shape=fixed))
