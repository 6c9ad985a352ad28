from dataclasses import dataclass

import onnx_ir as ir

from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.tidy.infer_shapes import declare_afresh, declare_outputs


@dataclass(frozen=True)
class CorrectPoolShapes(Pass):
    """Derive every shape again from a pool with `ceil_mode` on.

    Before opset 22, ONNX's shape inference counts a last window that starts in the padding, and
    runtimes do not. So the shapes that such a file declares may never occur.
    """

    contract = Contract.of("interface")

    def run(self, rewriter: Rewriter) -> None:
        nodes = list(rewriter.graph)
        doubtful = {node for node in nodes if _rounds_up(node)}
        for node in nodes if doubtful else ():
            if node in doubtful:
                declare_afresh(node, rewriter)
                doubtful.update(node.successors())
            else:
                declare_outputs(node, rewriter)


def _rounds_up(node: ir.Node) -> bool:
    return has(node, Trait.POOL) and bool(node.attributes.get_int("ceil_mode"))
