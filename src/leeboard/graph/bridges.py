"""Accepting a model in any library's form, and handing it to qonnx or GraphSurgeon and back."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx

from leeboard.graph.from_proto import freeze_proto
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.io import load_proto
from leeboard.graph.sparse import densify
from leeboard.graph.to_proto import copy_proto, model_proto
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    import onnx_ir as ir


def freeze(model: object) -> FrozenModel:
    """Freeze a path, `ModelProto`, `ModelWrapper`, onnx-ir model or GraphSurgeon graph."""
    if isinstance(model, FrozenModel):
        return model
    if isinstance(model, str | os.PathLike):
        path = Path(model)
        return freeze_proto(load_proto(path, external_data=False), path.parent)
    if _library(model) == "onnx_ir":
        from leeboard.graph.from_ir import freeze_ir

        return freeze_ir(as_ir(model))
    return freeze_proto(as_proto(model))


def as_proto(model: Any) -> onnx.ModelProto:
    """The `ModelProto` of anything that `freeze` takes; not a copy, if there is one already."""
    if isinstance(model, onnx.ModelProto):
        return model
    if isinstance(model, str | os.PathLike):
        return load_proto(Path(model))
    if isinstance(model, FrozenModel):
        return model_proto(model)
    if isinstance(wrapped := getattr(model, "model", None), onnx.ModelProto):
        return wrapped
    if _library(model) == "onnx_ir":
        import onnx_ir as ir

        return ir.serde.serialize_model(as_ir(model))
    if _library(model) == "onnx_graphsurgeon":
        from leeboard.graph.surgeon import from_surgeon

        return from_surgeon(model)
    raise LeeboardError(
        f"expected a model, but got {type(model).__name__}",
        "pass a path, a ModelProto, a qonnx ModelWrapper, an onnx-ir model or a GraphSurgeon graph",
    )


def as_ir(model: object) -> "ir.Model":
    """The onnx-ir form, which our passes edit. It shares constants with a `ModelProto`."""
    import onnx_ir as ir

    if isinstance(model, ir.Model):
        return model
    if isinstance(model, ir.Graph):
        return ir.Model(model, ir_version=10)
    proto = as_proto(model)
    if proto.graph.sparse_initializer:
        proto = copy_proto(proto)
        proto.graph.initializer.extend(map(densify, proto.graph.sparse_initializer))
        del proto.graph.sparse_initializer[:]
    try:
        return ir.serde.deserialize_model(proto)
    except (ir.serde.SerdeError, ValueError, TypeError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise LeeboardError(
            f"the graph is not valid ONNX: {cause}", "run `leeboard check` on it to see each fault"
        ) from error


def as_wrapper(model: onnx.ModelProto) -> Any:
    """A qonnx `ModelWrapper` around `model`, which it edits: old domains are renamed."""
    from qonnx.core.modelwrapper import ModelWrapper

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ModelWrapper(model)


def _library(model: object) -> str:
    return type(model).__module__.partition(".")[0]
