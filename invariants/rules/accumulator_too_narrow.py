from functools import partial

import numpy as np

from leeboard.graph.datatypes import Datatype, parse_datatype
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.analyses.soundness import limits, overflow_severity, soundness, wider_type
from leeboard.invariants.rule import Example, Finding, Findings, Rule, Snapshot
from leeboard.ops.finn.matrix import DotProductOp
from leeboard.ops.finn.reductions import Pool
from leeboard.ops.ranges.interval import Range, of_datatype

_EXAMPLE = """
    g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {-8, -8}> {
        # x: INT4
        # y: %s
        y = MatMul(x, w)
    }
"""


class AccumulatorTooNarrow(Rule):
    """A dot product can reach a sum that its datatype cannot hold.

    The sum wraps round in hardware, and only for inputs near the extremes, so that tests on
    ordinary data pass. The extremes are exact: each weight meets the least or the greatest value
    of its own input channel. This covers the outputs of MatMul, Gemm and Conv, the
    `accDataType` of an MVAU or VVAU, and the `AccumBits` of an averaging Pool. For a count of
    matches (XNOR) it is a warning.
    """

    name = "accumulator-too-narrow"
    facets = ("datatype",)
    grouped = True
    bad = Example(_EXAMPLE % "INT8")
    good = Example(_EXAMPLE % "INT9")

    def flaws(self, snapshot: Snapshot) -> Findings:
        analysis = snapshot.memo(soundness)
        for breach in analysis.breaches:
            if breach.cause == "sum" and breach.node:
                _, name, datatype, values = breach.claim
                yield self._overflow(breach.node, name, datatype, values)
        for layer in snapshot.memo(hardware_layers).layers:
            node, op = layer.node, layer.op
            if isinstance(op, DotProductOp) and "accDataType" in node.attrs and node.outputs:
                sums = analysis.ranges.accumulators.get(node.outputs[0])
                if sums and sums.misfit(op.acc_type):
                    yield self._overflow(node, node.outputs[0], op.acc_type, sums)
            elif isinstance(op, Pool) and node.outputs and (acc_type := _pool_accumulator(op)):
                sums = of_datatype(op.in_type).moved(partial(np.multiply, op.taps))
                if sums.misfit(acc_type):
                    yield self._overflow(node, node.outputs[0], acc_type, sums)

    def _overflow(self, node: FrozenNode, tensor: str, datatype: Datatype, sums: Range) -> Finding:
        return self.finding(
            f"the sums of {node.label} span {sums}, which overflows {datatype}",
            tensor=tensor,
            node=node,
            severity=overflow_severity(node, sums),
            after=datatype.name,
            why=limits(datatype),
            fix=f"use {wider_type(sums)}",
        )


def _pool_accumulator(op: Pool) -> Datatype | None:
    if op.node.attrs.get("Function") != "QuantAvgPool":
        return None
    bits = op.node.attrs.get("AccumBits")
    return parse_datatype(f"INT{bits}" if op.in_type.signed else f"UINT{bits}")
