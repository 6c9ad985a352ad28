"""Tells each layer the clock that it is built for."""

from dataclasses import dataclass

from leeboard.hardware.parts.pipelining import CLOCK, PIPELINING, pipelining_for
from leeboard.invariants.contract import Contract
from leeboard.ops.finn.base import HardwareOp
from leeboard.passes.base import Pass
from leeboard.passes.fifo.links import drop_certificate
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class SetPipelining(Pass):
    """Gives every layer `clock_ns`, and the `pipelining` that this period needs.

    That changes latencies, and never a value or a layer's cycles a frame. The depth is stored, and
    not derived again, so that the proof of a stored design's FIFO depths stays true.
    """

    clock_ns: float = 10.0
    contract = Contract.of("folding")

    def run(self, rewriter: Rewriter) -> None:
        depth = pipelining_for(self.clock_ns).word
        for node in rewriter.graph:
            if isinstance(op := rewriter.op(node), HardwareOp):
                if op.pipelining != depth:
                    drop_certificate(rewriter)
                rewriter.set_attrs(node, **{CLOCK: float(self.clock_ns), PIPELINING: depth})
