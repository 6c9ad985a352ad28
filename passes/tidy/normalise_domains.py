from dataclasses import dataclass

import onnx
import onnx_ir as ir

from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import QONNX_DOMAIN, QONNX_DOMAINS, op_class
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class NormaliseDomains(Pass):
    """Move QONNX ops from the domains that exporters have used, or from none, to the present one,
    and import the domain of every custom op that we know.
    """

    def run(self, rewriter: Rewriter) -> None:
        if rewriter.model.opset_imports.get("") == 11 and _needs_opset_12(rewriter.graph):
            rewriter.model.opset_imports[""] = 12
            rewriter.count_edit()
        for node in rewriter.graph.all_nodes():
            domain = node.domain or ("" if onnx.defs.has(node.op_type) else QONNX_DOMAIN)
            known = op_class(domain, node.op_type)
            if known is None or (not node.domain and issubclass(known, HardwareOp)):
                continue
            moves = domain in QONNX_DOMAINS and not issubclass(known, HardwareOp)
            rewriter.set_op(node, node.op_type, QONNX_DOMAIN if moves else node.domain)
            # qonnx picks the version of Trunc by the import, and version 2 has a sixth input.
            imports = rewriter.model.opset_imports
            if node.op_type == "Trunc" and len(node.inputs) > 5 and imports[node.domain] < 2:
                imports[node.domain] = 2
                rewriter.count_edit()


def _needs_opset_12(graph: ir.Graph) -> bool:
    """Brevitas clips integers in any opset. Of the ops of opset 11, only Dropout differs in 12."""
    nodes = list(graph.all_nodes())
    clipped = (maker for node in nodes if node.op_type == "Clip" for maker in node.predecessors())
    clips_codes = any(maker.op_type == "QuantizeLinear" for maker in clipped)
    return clips_codes and all(node.op_type != "Dropout" for node in nodes)
