"""QONNX's tensor annotations, on frozen graphs and on the graph that passes edit."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from leeboard.graph.datatypes import Datatype, parse_datatype
from leeboard.graph.frozen import FrozenGraph

if TYPE_CHECKING:
    import onnx_ir as ir

DATATYPE = "finn_datatype"
LAYOUT = "tensor_layout"
SPARSITY = "tensor_sparsity"
# The tensor of the source model that this one stands for, up to scale, offset and layout.
ORIGIN = "leeboard_origin"
# On an input: the batch size that the model was exported with, before it was made 1.
EXPORT_BATCH = "leeboard_export_batch"
# On a real input: the host rounds it to this datatype, and sends the accelerator those integers.
SENT_AS = "leeboard_sent_as"

# Where onnx-ir keeps a value's annotations.
IR_KEY = "quant_parameter_tensor_names"

Layout = tuple[str, ...]
_NONE: Mapping[str, str] = {}


def parse_layout(text: str | None) -> Layout | None:
    """`['N', 'C']`, as qonnx writes it, as a tuple. qonnx itself reads it with `eval`."""
    return tuple(re.findall(r"""['"]([^'"]*)['"]""", text or "")) or None


def format_layout(layout: Layout) -> str:
    return str(list(layout))


def declared_datatype(graph: FrozenGraph, tensor: str) -> Datatype | None:
    return parse_datatype(graph.annotations.get(tensor, _NONE).get(DATATYPE, ""))


def declared_layout(graph: FrozenGraph, tensor: str) -> Layout | None:
    return parse_layout(graph.annotations.get(tensor, _NONE).get(LAYOUT))


def annotations_of(value: "ir.Value") -> Mapping[str, str]:
    """A value's annotations. The mapping is shared with snapshots: replace it, never edit it."""
    found: Mapping[str, str] = value.meta.get(IR_KEY) or _NONE
    return found


def value_datatype(value: "ir.Value") -> Datatype | None:
    return parse_datatype(annotations_of(value).get(DATATYPE, ""))


def value_layout(value: "ir.Value") -> Layout | None:
    return parse_layout(annotations_of(value).get(LAYOUT))
