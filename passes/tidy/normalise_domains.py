from dataclasses import dataclass

from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import QONNX_DOMAIN, QONNX_DOMAINS, op_class
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class NormaliseDomains(Pass):
    """Move QONNX ops from the domains that exporters have used to the present one, and import
    the domain of every custom op that we know.
    """

    def run(self, rewriter: Rewriter) -> None:
        for node in rewriter.graph.all_nodes():
            known = op_class(node.domain, node.op_type)
            if known is None:
                continue
            moves = node.domain in QONNX_DOMAINS and not issubclass(known, HardwareOp)
            rewriter.set_op(node, node.op_type, QONNX_DOMAIN if moves else node.domain)
            # qonnx picks the version of Trunc by the import, and version 2 has a sixth input.
            imports = rewriter.model.opset_imports
            if node.op_type == "Trunc" and len(node.inputs) > 5 and imports[node.domain] < 2:
                imports[node.domain] = 2
                rewriter.count_edit()
