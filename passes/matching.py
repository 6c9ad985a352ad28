"""Matching a pattern of several nodes."""

import onnx_ir as ir

from leeboard.graph.ir_values import sole_reader
from leeboard.ops.catalogue import kind


def producer_of(value: ir.Value | None, *op_types: str, alone: bool = False) -> ir.Node | None:
    """The node that computes `value`, if it is one of these ops, or any if none is named.

    With `alone`, only if `value` has one reader and is no output of the graph.
    """
    node = None if value is None or (alone and not sole_reader(value)) else value.producer()
    return node if not op_types or kind(node) in op_types else None
