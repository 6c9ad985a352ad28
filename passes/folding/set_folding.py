"""Puts a chosen folding on the layers."""

from dataclasses import dataclass, field

from leeboard.invariants.contract import Contract
from leeboard.ops.finn.base import HardwareOp
from leeboard.passes.base import Pass
from leeboard.passes.folding.kinds import AttrsByNode
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError, suggest


@dataclass(frozen=True)
class SetFolding(Pass):
    """Sets PE, SIMD, `ram_style` and the like: `{"MVAU_hls_0": {"PE": 4, "SIMD": 8}}`.

    Folding changes how many elements move in a cycle, never their values.
    """

    attrs_by_node: AttrsByNode = field(default_factory=dict)
    contract = Contract.of("folding")

    def run(self, rewriter: Rewriter) -> None:
        nodes = {node.name: node for node in rewriter.graph if node.name}
        for name, attrs in self.attrs_by_node.items():
            op = rewriter.op(nodes[name]) if name in nodes else None
            if not isinstance(op, HardwareOp):
                raise LeeboardError(f"there is no layer {name!r}", suggest(name, nodes))
            for fold in op.with_attrs(**attrs).folds:
                fold.require_legal(name)
            rewriter.set_attrs(nodes[name], **attrs)
