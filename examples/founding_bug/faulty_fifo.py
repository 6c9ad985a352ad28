"""The bug that Leeboard was founded on: a FIFO pass that hard-codes float32.

An output FIFO takes over the graph's output, so the layer before it needs a new tensor. Almost
every stream is held in float32, so this slip goes unnoticed until that layer is LabelSelect.
"""

from dataclasses import dataclass

import onnx_ir as ir

from leeboard.passes import InsertFIFO, Rewriter, value_type


@dataclass(frozen=True)
class InsertFloatFIFO(InsertFIFO):
    def declare_inner(self, rewriter: Rewriter, inner: ir.Value, output: ir.Value) -> None:
        rewriter.declare(inner, value_type(output)._replace(dtype="float32"))
