from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph.from_ir import tensor_constant
from leeboard.graph.frozen import TensorType
from leeboard.graph.ir_values import input_of
from leeboard.hardware.design import Layer
from leeboard.hardware.layers import layer_specs
from leeboard.hardware.layers.spec import LayerSpec
from leeboard.invariants.contract import Contract
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.ranges import Operand, Range, node_ranges
from leeboard.ops.ranges.interval import of_datatype
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import integer_type


@dataclass(frozen=True)
class MinimiseWidths(Pass):
    """Narrow weights, thresholds, accumulators and streams to what their exact ranges need.

    One range for each tensor is carried from the inputs through the layers, and thresholds are
    taken to reach all their levels. Bipolar streams stay bipolar, and no type ever widens. A graph
    that has FIFOs or width converters already, or a node that we cannot build, is left alone.
    """

    contract = Contract.of("datatypes")

    def run(self, rewriter: Rewriter) -> None:
        specs = {node: spec for node in rewriter.graph if (spec := _spec(node))}
        if len(specs) < len(rewriter.graph):
            return
        known: dict[ir.Value, Range] = {}
        for node, spec in specs.items():
            values = [input_of(node, slot) for slot in spec.op.in_slots]
            types = [
                (integer_type(v) or s.datatype).name for v, s in zip(values, spec.op.in_streams)
            ]
            spec = _with_attrs(node, spec, rewriter, **spec.reading(types))
            ranges = _ranges(spec, [known.get(value) for value in values])
            widths = spec.widths(ranges[-1])
            for name, (array, datatype) in widths.constants.items():
                slot = spec.constants[name].slot
                old, present = input_of(node, slot), spec.layer.constants[slot].array
                if array is present or np.array_equal(array, present):
                    rewriter.annotate(old, datatype=datatype)
                else:
                    new = rewriter.constant(array, old.name or name, datatype)
                    rewriter.set_input(node, slot, new)
            spec = _with_attrs(node, spec, rewriter, **widths.attrs)
            for value, stream, found in zip(node.outputs, spec.op.out_streams, ranges):
                rewriter.annotate(value, datatype=stream.datatype)
                if found.is_finite and not spec.fills_datatype:
                    known[value] = found.hull()


def _spec(node: ir.Node) -> LayerSpec[Any] | None:
    """The node as a layer that can be narrowed. Its folding need not be legal yet."""
    op = Rewriter.op(node)
    if not isinstance(op, HardwareOp) or type(op) not in layer_specs():
        return None
    constants = {
        slot: tensor_constant(value.const_value)
        for slot, value in enumerate(node.inputs)
        if value is not None and value.const_value is not None
    }
    layer = Layer(op.node.label, op.node, op, constants)
    if layer.is_plumbing or len({*constants, *op.in_slots}) != len(node.inputs):
        return None
    return layer_specs()[type(op)](layer)


def _with_attrs(
    node: ir.Node, spec: LayerSpec[Any], rewriter: Rewriter, /, **attrs: Any
) -> LayerSpec[Any]:
    rewriter.set_attrs(node, **attrs)
    return type(spec)(spec.layer.with_attrs(**attrs))


def _ranges(spec: LayerSpec[Any], incoming: list[Range | None]) -> list[Range]:
    """The range of each output, and then of any accumulator."""
    layer = spec.layer
    operands = {
        slot: Operand(TensorType(None, constant.shape), constant=constant)
        for slot, constant in layer.constants.items()
    }
    table = spec.constants.get("thresholds")
    if table and table.slot in operands and not layer.node.attrs.get("requantises"):
        operands[table.slot] = operands[table.slot]._replace(constant=None)
    for slot, stream, found in zip(layer.op.in_slots, layer.op.in_streams, incoming):
        operands[slot] = Operand(known=found or of_datatype(stream.datatype))
    return node_ranges(layer.node, [operands[slot] for slot in sorted(operands)])
