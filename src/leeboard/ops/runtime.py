"""Running one standard node in onnxruntime.

A node runs alone and unoptimised, as qonnx's executor runs it, so the two round alike.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import onnx

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, dtype_of
from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.graph.frozen import TensorType as Type
from leeboard.graph.to_proto import model_proto
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError

# The newest IR version that every supported onnxruntime reads.
_IR_VERSION = 10
_CACHE_SIZE = 512
_sessions: dict[Hashable, Any] = {}


class NoKernelError(UnsupportedOpError):
    """The node is valid ONNX, but onnxruntime has no kernel for its types."""


def run_standard(
    node: FrozenNode, values: Mapping[str, Array], opsets: Mapping[str, int]
) -> list[Array]:
    """The node's outputs, without the omitted ones."""
    reads = list(dict.fromkeys(node.reads))
    arrays = [values[name] for name in reads]
    # Names are made canonical so that like nodes share a session; subgraphs read by name.
    if not node.subgraphs:
        slots = {name: f"in{place}" for place, name in enumerate(reads)}
        reads = list(slots.values())
        canonical = node._replace(
            inputs=tuple(slots.get(name, "") for name in node.inputs),
            outputs=tuple(name and f"out{place}" for place, name in enumerate(node.outputs)),
            name="",
        )
    else:
        canonical = node
    inputs = tuple(Declaration(name, Type(dtype_of(array))) for name, array in zip(reads, arrays))
    try:
        results: list[Array] = _session(canonical, inputs, opsets).run(
            None, {name: np.asarray(array, order="C") for name, array in zip(reads, arrays)}
        )
    except Exception as error:  # onnxruntime's errors share no base class
        reason = " ".join(str(error).split())
        if "NOT_IMPLEMENTED" in reason:
            types = ", ".join(str(entry.type.dtype) for entry in inputs)
            raise NoKernelError(node, f"onnxruntime has no kernel for it on {types}") from error
        if not onnx.defs.has(node.op_type, node.domain) or "support" in reason.lower():
            raise UnsupportedOpError(node, reason) from error
        raise InvalidNodeError(node, reason) from error
    return results


def _session(node: FrozenNode, inputs: tuple[Declaration, ...], opsets: Mapping[str, int]) -> Any:
    import onnxruntime

    shareable = not node.subgraphs and not any(isinstance(v, Constant) for v in node.attrs.values())
    key = (node.op_type, node.inputs, node.outputs, node.domain, tuple(node.attrs.items()), inputs)
    versioned = (key, opsets.get(node.domain)) if shareable else None
    if versioned in _sessions:
        return _sessions[versioned]
    outputs = tuple(Declaration(name, UNKNOWN) for name in node.outputs if name)
    model = FrozenModel(FrozenGraph((node,), inputs, outputs), opsets, _IR_VERSION)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        model_proto(model).SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    if shareable:
        if len(_sessions) >= _CACHE_SIZE:
            _sessions.clear()
        _sessions[versioned] = session
    return session
