"""Loading and saving model files, with messages that say what is wrong with a bad one."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, EncodeError

from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import dtype_name
from leeboard.graph.external import external_span
from leeboard.support.errors import LeeboardError
from leeboard.support.files import read_file, write_file

# Protobuf's own limits.
_MOST_BYTES = (1 << 31) - 1
_MOST_NESTING = 31
_EXPORT_AGAIN = "export the model to ONNX again (Brevitas: export_qonnx)"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint or an .npz file",
    b"\x93NUMPY": "a numpy array",
    b"\x89HDF": "an HDF5 file, such as a Keras model",
    b"\x1f\x8b": "compressed with gzip",
    b"\xfd7zXZ": "compressed with xz",
}


def load_proto(path: Path, *, external_data: bool = True) -> onnx.ModelProto:
    """Read an ONNX file. External data is always checked, and read unless told otherwise."""
    raw = _read(path)
    try:
        model = onnx.ModelProto.FromString(raw)
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise LeeboardError(
                f"{path} nests subgraphs more than {_MOST_NESTING} deep, beyond protobuf's limit",
                "flatten its If, Loop and Scan nodes",
            ) from error
        # Every ONNX writer starts with the ir_version field.
        if raw.startswith(b"\x08"):
            raise LeeboardError(
                f"{path} is truncated or damaged: it starts as an ONNX model, but its "
                f"{len(raw)} bytes cannot be parsed",
                "copy or export the file again",
            ) from error
        raise LeeboardError(f"{path} is not an ONNX model", _EXPORT_AGAIN) from error
    if not model.HasField("graph"):
        raise LeeboardError(
            f"{path} holds no graph: it is truncated, or not an ONNX model", _EXPORT_AGAIN
        )
    if not model.opset_import and model.ir_version >= 3:
        raise LeeboardError(
            f"{path} imports no opset: it is truncated, or was written incompletely", _EXPORT_AGAIN
        )
    if not all(type(text) is str for text in _texts(model)):
        raise LeeboardError(f"{path} is damaged: a name in it is not UTF-8 text", _EXPORT_AGAIN)
    external, size = [], len(raw)
    for tensor in _tensors(model.graph):
        if tensor.data_location == tensor.EXTERNAL:
            external.append(tensor)
            size += (length := external_span(tensor, path.parent)[2])
            _require_size(tensor, length, path)
        elif tensor.HasField("raw_data"):
            _require_size(tensor, len(tensor.raw_data), path)
    if external_data and size > _MOST_BYTES:
        raise _too_large(f"{path}, with its external data,")
    for tensor in external if external_data else ():
        tensor.CopyFrom(Constant(tensor, path.parent).to_proto(tensor.name))
    return model


def model_files(path: Path) -> list[Path]:
    """The model's own file, then those of its external data."""
    tensors = _tensors(load_proto(path, external_data=False).graph)
    spans = (external_span(t, path.parent) for t in tensors if t.data_location == t.EXTERNAL)
    return [path, *dict.fromkeys(file for file, _, _ in spans)]


def save_proto(model: onnx.ModelProto, path: Path) -> None:
    """Write a model atomically."""
    try:
        write_file(path, model.SerializeToString())
    except (EncodeError, ValueError) as error:
        raise _too_large(f"the model for {path}") from error


def _require_size(tensor: onnx.TensorProto, length: int, path: Path) -> None:
    """Negative dims, and types that do not fill whole bytes, are left to the checker."""
    dtype = dtype_name(tensor.data_type) or ""
    bits = re.fullmatch(r"b?float(16|32|64)|u?int(8|16|32|64)", dtype)
    wanted = math.prod(tensor.dims) * int(bits[1] or bits[2]) // 8 if bits else 0
    if length < wanted:
        raise LeeboardError(
            f"{path} is damaged: constant {tensor.name!r} is {dtype}{list(tensor.dims)}, which "
            f"takes {wanted:,} bytes, and has {length:,}",
            _EXPORT_AGAIN,
        )


def _too_large(subject: str) -> LeeboardError:
    return LeeboardError(
        f"{subject} is over 2 GB, the most that Leeboard edits or writes",
        "cut it into parts; `leeboard check` and `inspect` take any amount of external data",
    )


def _read(path: Path) -> bytes:
    if path.is_dir():
        raise LeeboardError(f"{path} is a folder, not an ONNX file", "name the .onnx file in it")
    raw = read_file(path, "model", _MOST_BYTES)
    if not raw:
        raise LeeboardError(f"{path} is empty", _EXPORT_AGAIN)
    if raw.startswith(b"version https://git-lfs"):
        raise LeeboardError(
            f"{path} is a Git LFS pointer, not the model itself", "run `git lfs pull`"
        )
    for magic, what in _OTHER_FORMATS.items():
        if raw.startswith(magic):
            raise LeeboardError(f"{path} is not an ONNX model: it is {what}", _EXPORT_AGAIN)
    return raw


def nested_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    pending = [graph]
    for current in pending:
        yield current
        attrs = (attr for node in current.node for attr in node.attribute)
        pending.extend(attr.g for attr in attrs if attr.type == attr.GRAPH)


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for each in nested_graphs(graph):
        yield from each.initializer
        yield from (a.t for node in each.node for a in node.attribute if a.type == a.TENSOR)


def _texts(model: onnx.ModelProto) -> Iterator[object]:
    """The strings that we read. Protobuf hands one back as bytes if it is not valid UTF-8."""
    yield from (entry.domain for entry in model.opset_import)
    for graph in nested_graphs(model.graph):
        yield graph.name
        for node in graph.node:
            yield from (node.op_type, node.domain, node.name, *node.input, *node.output)
            yield from (attr.name for attr in node.attribute)
        yield from (tensor.name for tensor in graph.initializer)
        for info in (*graph.input, *graph.output, *graph.value_info):
            yield info.name
            yield from (dim.dim_param for dim in info.type.tensor_type.shape.dim)
        for annotation in graph.quantization_annotation:
            yield annotation.tensor_name
            for entry in annotation.quant_parameter_tensor_names:
                yield from (entry.key, entry.value)
