"""The pass framework, the helpers for writing a pass, and our passes in a folder for each stage."""

from leeboard.graph.annotations import value_datatype
from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import array_of, input_of, sole_reader, static_shape
from leeboard.invariants.contract import Contract
from leeboard.passes.base import Pass, RewritePass
from leeboard.passes.fifo.insert_fifo import InsertFIFO
from leeboard.passes.manager import PassManager
from leeboard.passes.matching import producer_of
from leeboard.passes.rewriter import Rewriter

__all__ = [
    "Contract",
    "Datatype",
    "InsertFIFO",
    "Pass",
    "PassManager",
    "RewritePass",
    "Rewriter",
    "array_of",
    "input_of",
    "named_datatype",
    "producer_of",
    "sole_reader",
    "static_shape",
    "value_datatype",
    "value_type",
]
