"""Running one standard node in onnxruntime.

A node runs alone and unoptimised, as qonnx's executor runs it, so the two round alike.
"""

import re
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
import onnx

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import NUMBER_DTYPES, Array, dtype_code, dtype_name, dtype_of
from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.graph.frozen import TensorType as Type
from leeboard.graph.to_proto import model_proto
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.runtime_gaps import run_restated
from leeboard.support.cache import Cache
from leeboard.support.errors import LeeboardError

# The newest IR version and opset that every supported onnxruntime reads.
_IR_VERSION = 10
_SAFE_OPSET = 21
_MOST_SECONDS_IN_A_BODY = 60
_sessions = Cache[Any](512)

# The element types that pass between numpy and onnxruntime.
PLAIN_DTYPES = NUMBER_DTYPES | {"string"}
_NUMBERS = {np.dtype(name): name for name in NUMBER_DTYPES}
_PLAIN_RESULT = re.compile(
    r"(seq\()?(map\(.*|tensor\((bool|string|float|float16|double|u?int(8|\d\d))\))\)?"
)


class NoKernelError(UnsupportedOpError):
    """The node is valid ONNX, but onnxruntime has no kernel for its types."""


class EndlessError(UnsupportedOpError):
    """The node's body was stopped at the time limit."""


class ArraySequence(list[Array]):
    """The value of an ONNX sequence, which has an element type even when it is empty."""

    def __init__(self, arrays: Iterable[Array], dtype: str | None) -> None:
        super().__init__(arrays)
        self.dtype = dtype


def run_standard(
    node: FrozenNode, values: Mapping[str, Array], opsets: Mapping[str, int]
) -> list[Array]:
    """The node's outputs, without the omitted ones."""
    if node.op_type == "Constant" and isinstance(value := node.attrs.get("value"), Constant):
        return [value.array]
    return run_restated(node, values, partial(_run, opsets))


def _run(opsets: Mapping[str, int], node: FrozenNode, values: Mapping[str, Array]) -> list[Array]:
    reads = list(dict.fromkeys(node.reads))
    given = [values[name] for name in reads]
    session, slots = _session(node, dict(zip(reads, (_type_of(node, v) for v in given))), opsets)
    arrays = [
        list(each) if isinstance(each, list) else np.asarray(each, order="C") for each in given
    ]
    try:
        feed = dict(zip(slots, arrays))
        results = _run_limited(session, feed) if node.subgraphs else session.run(None, feed)
    except Exception as error:  # onnxruntime's errors share no base class
        raise _explained(node, error, ()) from error
    return [
        _sequence(result, session.get_outputs()[place].type) if type(result) is list else result
        for place, result in enumerate(results)
    ]


def lacks_kernel(node: FrozenNode, types: Mapping[str, Type], opsets: Mapping[str, int]) -> bool:
    """Whether onnxruntime knows the op, but cannot run it on these element types."""
    try:
        _session(node, {name: Type(types[name].dtype) for name in node.reads}, opsets)
    except (InvalidNodeError, UnsupportedOpError) as error:
        return isinstance(error, NoKernelError) and not _is_conv(node)
    return False


@cache
def loads_versions(ir_version: int, opset: int) -> bool:
    """Whether the installed onnxruntime reads a model of this IR version and standard opset."""
    node = FrozenNode("Abs", ("x",), ("y",), {})
    ports = [(Declaration(name, Type("float32")),) for name in "xy"]
    try:
        _load(node, FrozenModel(FrozenGraph((node,), ports[0], ports[1]), {"": opset}, ir_version))
    except (InvalidNodeError, UnsupportedOpError):
        return False
    return True


def _run_limited(session: Any, feed: Mapping[str, Any]) -> Any:
    """A loop need not end on made-up inputs, and onnxruntime does not heed Ctrl-C."""
    import onnxruntime

    options = onnxruntime.RunOptions()
    timer = threading.Timer(_MOST_SECONDS_IN_A_BODY, setattr, (options, "terminate", True))
    timer.daemon = True
    timer.start()
    try:
        return session.run(None, feed, options)
    finally:
        timer.cancel()


def _is_conv(node: FrozenNode) -> bool:
    """onnxruntime has no float64 convolution, which sums beyond 2**24 need, so we have our own."""
    return node.op_type == "Conv" and not node.domain and len(node.inputs) > 1


def _type_of(node: FrozenNode, value: Any) -> Type:
    if isinstance(value, ArraySequence):
        element = onnx.helper.make_tensor_type_proto(dtype_code(value.dtype), None)
        return Type(other=onnx.helper.make_sequence_type_proto(element).SerializeToString())
    if not isinstance(value, np.ndarray | np.generic):
        raise UnsupportedOpError(node, "onnxruntime cannot be handed a map or an optional")
    dtype = _NUMBERS.get(value.dtype) or dtype_of(np.asarray(value))
    if dtype not in PLAIN_DTYPES:
        raise UnsupportedOpError(node, f"onnxruntime cannot be handed {dtype}")
    return Type(dtype)


def _sequence(items: list[Any], spelt: str) -> Any:
    found = re.fullmatch(r"seq\(tensor\((\w+)\)\)", spelt)
    if found is None:
        return items
    return ArraySequence(items, dtype_name(onnx.TensorProto.DataType.Value(found[1].upper())))


def _session(
    node: FrozenNode, types: Mapping[str, Type], opsets: Mapping[str, int]
) -> tuple[Any, list[str]]:
    """A session for the node, and the names under which it takes the tensors of `types`."""
    # Names are made canonical so that like nodes share a session; subgraphs read by name.
    shareable = not node.subgraphs
    slots = {name: f"in{place}" if shareable else name for place, name in enumerate(types)}
    inputs = tuple(Declaration(slots[name], declared) for name, declared in types.items())
    canonical = node._replace(
        inputs=tuple(slots.get(name, "") for name in node.inputs),
        outputs=tuple(name and f"leeboard_out{place}" for place, name in enumerate(node.outputs)),
        name="",
    )
    if shareable and node.domain in opsets:
        opsets = {node.domain: _least_opset(node.domain, node.op_type, opsets[node.domain])}
    attrs = tuple(node.attrs.items()) if shareable else None
    key = (canonical._replace(attrs={})[:3], node.domain, attrs, inputs, opsets.get(node.domain))

    def load() -> Any:
        outputs = tuple(Declaration(name, UNKNOWN) for name in canonical.outputs if name)
        graph = FrozenGraph((canonical,), inputs, outputs)
        return _load(node, FrozenModel(graph, opsets, _IR_VERSION))

    return _sessions.get(key, load) if shareable else load(), list(slots.values())


@cache
def _least_opset(domain: str, op_type: str, version: int) -> int:
    """An op that has not changed lately runs in an onnxruntime that is older than its model."""
    if not domain and _SAFE_OPSET < version <= onnx.defs.onnx_opset_version():
        with suppress(onnx.defs.SchemaError):
            return max(_SAFE_OPSET, int(onnx.defs.get_schema(op_type, version).since_version))
    return version


def open_session(serialised: bytes, optimised_path: str = "") -> Any:
    """A quiet session on one thread. It optimises the model only if that is to be saved."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if optimised_path:
        options.optimized_model_filepath = optimised_path
    else:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        serialised, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def _load(node: FrozenNode, model: FrozenModel) -> Any:
    serialised = model_proto(model).SerializeToString()
    try:
        session = open_session(serialised)
    except Exception as error:  # onnxruntime's errors share no base class
        raise _explained(node, error, model.graph.inputs) from error
    for output in session.get_outputs():
        if not _PLAIN_RESULT.fullmatch(output.type):
            raise UnsupportedOpError(node, f"onnxruntime cannot hand back {output.type}")
    session.disable_fallback()
    return session


def _explained(node: FrozenNode, error: Exception, inputs: Iterable[Declaration]) -> LeeboardError:
    reason = " ".join(str(error).split()).rpartition("Status Message: ")[2]
    # Where in its own sources onnxruntime noticed is of no use to our reader.
    reason = re.sub(r"\S+\.(cc|h):\d+ .*?\)( const)? ", "", reason)
    if "Could not find an implementation" in reason:
        types = ", ".join(dict.fromkeys(str(entry.type.dtype) for entry in inputs))
        return NoKernelError(node, f"onnxruntime has no kernel for it on {types}")
    if "terminate flag" in reason:
        return EndlessError(node, f"it was still running after {_MOST_SECONDS_IN_A_BODY} s")
    lacking = re.search("support|not.implemented|allocate|bad_alloc", str(error), re.IGNORECASE)
    if lacking or not onnx.defs.has(node.op_type, node.domain):
        return UnsupportedOpError(node, reason)
    return InvalidNodeError(node, reason)
