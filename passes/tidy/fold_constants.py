from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx_ir as ir

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, dtype_of
from leeboard.graph.from_ir import frozen_node, value_type
from leeboard.graph.ir_values import constant_of, input_of
from leeboard.numerics.executor import run_node
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has, kind
from leeboard.ops.traits import Trait
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.tidy.infer_shapes import declare_outputs

# No fold makes a constant of more elements than this, unless its inputs were as large.
MAX_FOLDED_ELEMENTS = 1 << 24
# Once a graph's constants have this many, a fold may add only a few.
MAX_STORED_ELEMENTS = 1 << 26
_FEW_ELEMENTS = 1 << 12


@dataclass(frozen=True)
class FoldConstants(Pass):
    """Replace each node that reads only constants, or only a static shape, by its result.

    Shapes are inferred in the same sweep, since each fold can reveal one and each shape can allow
    a fold. Random ops, graph outputs, float16 and very large results are left. So is a quantiser,
    which says how many bits its constant has: `keep` "weights" leaves only those of weights.
    """

    keep: Literal["quantisers", "weights", "nothing"] = "quantisers"

    def __post_init__(self) -> None:
        if self.keep not in ("quantisers", "weights", "nothing"):
            raise ValueError("keep is 'quantisers', 'weights' or 'nothing'")

    def run(self, rewriter: Rewriter) -> None:
        stored = filter(None, map(constant_of, rewriter.graph.initializers.values()))
        room = MAX_STORED_ELEMENTS - sum(constant.size for constant in stored)
        for node in rewriter.graph:
            declare_outputs(node, rewriter)
            if any(value.is_graph_output() for value in node.outputs):
                continue
            outputs = [value for value in node.outputs if value.name]
            read = sum(constant.size for constant in filter(None, map(constant_of, node.inputs)))
            most = max(min(room, MAX_FOLDED_ELEMENTS), _FEW_ELEMENTS, read)
            for value, array in zip(outputs, self._results(node, rewriter, most) or ()):
                if value.uses():
                    room -= max(array.size - read, 0)
                    rewriter.replace(value, rewriter.constant(array, "folded"))

    def _results(self, node: ir.Node, rewriter: Rewriter, most: int) -> list[Array] | None:
        if has(node, Trait.READS_SHAPE):
            return _of_static_shape(node)
        constants = {v.name or "": constant_of(v) for v in node.inputs if v is not None}
        known = {name: constant for name, constant in constants.items() if constant is not None}
        if len(known) < len(constants) or (node.domain and not rewriter.op(node)):
            return None
        if has(node, Trait.RANDOM) or kind(node) == "Dropout":
            return None
        if has(node, Trait.QUANTISER) and not has(node, Trait.COMPARES) and self._keeps(node):
            return None
        frozen = frozen_node(node)
        results: list[Array]
        if kind(node) == "Constant" and isinstance(value := frozen.attrs.get("value"), Constant):
            results = [value.array]
        elif any(value.dtype == ir.DataType.FLOAT16 for value in node.outputs):
            # Runtimes keep such results in float32 between nodes; folding would round them.
            return None
        elif frozen.subgraphs or not _small_enough(node, most):
            return None
        else:
            arrays = {name: constant.read() for name, constant in known.items()}
            try:
                results = list(run_node(frozen, arrays, rewriter.model.opset_imports).values())
            except (InvalidNodeError, UnsupportedOpError):
                return None
        declared = [value_type(output).dtype for output in node.outputs if output.name]
        plain = all(
            isinstance(array, np.ndarray)
            and array.dtype.kind in "biuf"
            and dtype_of(array) == dtype
            for array, dtype in zip(results, declared)
        )
        return results if plain else None

    def _keeps(self, node: ir.Node) -> bool:
        return self.keep == "quantisers" or (self.keep == "weights" and _is_weight(node.outputs[0]))


def _is_weight(value: ir.Value) -> bool:
    pending = [value]
    for current in pending:
        for reader, index in current.uses():
            if has(reader, Trait.PRODUCT) and index == 1:
                return True
            others = [each for each in reader.inputs if each is not current and each is not None]
            passes_on = has(reader, Trait.REORDERS) or kind(reader) in ("Mul", "Div")
            if passes_on and all(map(constant_of, others)):
                pending.extend(reader.outputs)
    return False


def _of_static_shape(node: ir.Node) -> list[Array] | None:
    declared = value_type(input_of(node, 0))
    if declared.shape is None:
        return None
    if node.op_type == "Size":
        return None if declared.size is None else [np.array(declared.size, dtype=np.int64)]
    dims = declared.shape[node.attributes.get_int("start") : node.attributes.get_int("end")]
    return [np.array(dims, dtype=np.int64)] if all(isinstance(d, int) for d in dims) else None


def _small_enough(node: ir.Node, most: int) -> bool:
    sizes = [value_type(value).size for value in node.outputs if value.name]
    return all(size is not None and size <= most for size in sizes)
