"""onnxruntime's graph optimiser, named by its level."""

from typing import Any

import onnx

from leeboard.interop.libraries.adapter import Adapter, Transform, beyond, derives
from leeboard.interop.libraries.files import on_files

# The optimiser is C++, so its code cannot tell the search which ops it fuses.
_OPS = "Conv BatchNormalization MatMul Gemm Add Mul Relu Clip Pad Transpose Reshape Cast Identity"


def adapter_of(level: Any) -> Adapter | None:
    if isinstance(level, type) or not derives(level, "onnxruntime", "GraphOptimizationLevel"):
        return None
    transform = beyond(_at(type(level).ORT_DISABLE_ALL), _at(level), "onnxruntime")
    return Adapter(level, "file", transform, tuple(_OPS.split()), level.name)


def as_its_tool(transform: Transform) -> Transform:
    """`transform`, for models that onnxruntime can run; any other is refused.

    Its quantiser would carry along QONNX datatypes that are then false, so only the inputs' stay.
    """
    from onnxruntime import GraphOptimizationLevel

    def run(model: onnx.ModelProto) -> onnx.ModelProto:
        if (result := transform(model)).graph != model.graph:
            inputs, notes = (
                {port.name for port in result.graph.input},
                result.graph.quantization_annotation,
            )
            kept = [note for note in notes if note.tensor_name in inputs]
            del notes[:]
            notes.extend(kept)
        return result

    return beyond(_at(GraphOptimizationLevel.ORT_DISABLE_ALL), run, "onnxruntime")


def _at(level: Any) -> Transform:
    import onnxruntime

    def optimise(source: str, result: str) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level, options.optimized_model_filepath = level, result
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=0)

    return on_files(optimise)
