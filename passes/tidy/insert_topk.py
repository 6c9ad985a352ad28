from dataclasses import dataclass

import numpy as np

from leeboard.graph.from_ir import value_type
from leeboard.invariants.contract import Contract
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError


@dataclass(frozen=True)
class InsertTopK(Pass):
    """Make the output the int64 indices of its `k` largest elements along the last axis."""

    k: int = 1
    contract = Contract.of("interface", "io-names")

    def __post_init__(self) -> None:
        if self.k < 1:
            raise ValueError("k must be at least 1")

    def run(self, rewriter: Rewriter) -> None:
        if len(rewriter.graph.outputs) != 1:
            raise LeeboardError(
                f"top-k needs a model with one output, and this has {len(rewriter.graph.outputs)}",
                "leave it out, or put TopK into the model",
            )
        (scores,) = rewriter.graph.outputs
        dtype, shape, _ = value_type(scores)
        classes = shape[-1] if shape else None
        if (last := scores.producer()) is not None and last.op_type == "TopK" and scores.index():
            if classes == self.k:
                return
            raise LeeboardError(
                f"the model already ends in {last.name}, which picks {classes} labels",
                "leave top-k out",
            )
        if not isinstance(classes, int) or classes < self.k or dtype not in ("float32", "float64"):
            raise LeeboardError(
                f"cannot pick the top {self.k} of the output {scores.name}, {value_type(scores)}",
                "top-k needs float scores with at least that many classes on their last axis",
            )
        if rewriter.opset < 10:
            node = rewriter.node("TopK", [scores], {"k": self.k, "axis": -1}, outputs=2)
        else:
            count = rewriter.constant(np.array([self.k], np.int64), "k")
            node = rewriter.node("TopK", [scores, count], {"axis": -1}, outputs=2)
        rewriter.rename({node.outputs[1]: rewriter.unique("labels")})
        rewriter.set_interface(outputs=[node.outputs[1]])
