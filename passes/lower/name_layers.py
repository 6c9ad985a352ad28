from collections import Counter
from dataclasses import dataclass

import onnx_ir as ir

from leeboard.ops.catalogue import is_hardware
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class NameLayers(Pass):
    """Number the layers of each kind in order, as FINN does, and name their tensors after them.

    The graph's inputs and outputs keep their names.
    """

    def run(self, rewriter: Rewriter) -> None:
        counts: Counter[str] = Counter()
        names: dict[ir.Node | ir.Value, str] = {}
        for node in filter(is_hardware, rewriter.graph):
            name = names[node] = f"{node.op_type}_{counts[node.op_type]}"
            counts[node.op_type] += 1
            params = [value for value in node.inputs if value and value.is_initializer()]
            for role, values in (("param", params), ("out", node.outputs)):
                for index, value in enumerate(values):
                    if not (value.is_graph_input() or value.is_graph_output()):
                        names.setdefault(value, f"{name}_{role}{index}")
        rewriter.rename(names)
