"""Tells each layer that multiplies which DSP it is built for."""

from dataclasses import dataclass

from leeboard.hardware.parts.packing import DSP_BLOCK, DSP_BLOCKS
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import has
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.traits import Trait
from leeboard.passes.base import Pass
from leeboard.passes.fifo.links import drop_certificate
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError, suggest


@dataclass(frozen=True)
class SetDspBlock(Pass):
    """Gives the matrix units `dsp_block`, so that they pack several narrow products into each DSP.

    That changes latencies, and never a value or a layer's cycles a frame.
    """

    block: str = "DSP48E1"
    contract = Contract.of("folding")

    def run(self, rewriter: Rewriter) -> None:
        if self.block not in DSP_BLOCKS:
            raise LeeboardError(f"there is no DSP {self.block!r}", suggest(self.block, DSP_BLOCKS))
        for node in rewriter.graph:
            op = rewriter.op(node)
            multiplies = isinstance(op, HardwareOp) and has(op.node, Trait.PRODUCT)
            if multiplies and node.attributes.get_string(DSP_BLOCK) != self.block:
                drop_certificate(rewriter)
                rewriter.set_attrs(node, **{DSP_BLOCK: self.block})
