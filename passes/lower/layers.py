"""Making hardware nodes, and the reorderings between a tensor and its stream."""

from collections.abc import Sequence
from typing import Any

import onnx_ir as ir

from leeboard.graph.annotations import LAYOUT, ORIGIN, annotations_of, value_layout
from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.ir_values import input_of, static_shape
from leeboard.graph.source_nodes import source_of
from leeboard.graph.views import Origin, View
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import layer_domain
from leeboard.ops.traits import Trait
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import (
    FLOATS,
    apply_view,
    cast,
    container_for,
    integer_type,
)
from leeboard.passes.streamline.moves import step_through

LOWERING = Contract.of("datatypes", "precision")
NHWC = ("N", "H", "W", "C")


def shape_of(value: ir.Value) -> tuple[int, ...]:
    shape = static_shape(value)
    assert shape is not None
    return shape


def stream_type(value: ir.Value) -> Datatype:
    return integer_type(value) or named_datatype("FLOAT32")


def add_layer(
    rewriter: Rewriter, op_type: str, inputs: Sequence[ir.Value], outputs: int = 1, **attrs: Any
) -> ir.Node:
    """A hardware node whose outputs are annotated with the datatypes that it sends."""
    attrs = {"backend": "fpgadataflow", **attrs}
    node = rewriter.node(op_type, inputs, attrs, domain=layer_domain(op_type), outputs=outputs)
    op = rewriter.op(node)
    assert isinstance(op, HardwareOp)
    wide = container_for(op.out_streams[0].datatype) == ir.DataType.DOUBLE
    if wide and node.outputs[0].dtype == ir.DataType.FLOAT:
        rewriter.set_attrs(node, outputContainer="float64")
        for value, derived in zip(node.outputs, rewriter.derive(node)):
            rewriter.declare(value, derived)
    for value, stream in zip(node.outputs, op.out_streams):
        keeps_layout = len(stream.shape) == len(shape_of(inputs[0])) and op_type != "LabelSelect"
        layout = value_layout(inputs[0]) if keeps_layout else None
        rewriter.annotate(value, datatype=stream.datatype, layout=layout)
    return node


def is_view(node: ir.Node | None) -> bool:
    """Whether the node only reorders a float tensor, or gives integers another float container."""
    if node is None or node.domain or not (has(node, Trait.REORDERS) or kind(node) == "Cast"):
        return False
    source, result = input_of(node, 0), node.outputs[0]
    if static_shape(source) is None or static_shape(result) is None:
        return False
    exact = integer_type(result) is not None and source.dtype in FLOATS and result.dtype in FLOATS
    return kind(node) != "Cast" or exact


def views_before(value: ir.Value) -> list[ir.Node]:
    """The view nodes that lead to `value`, the last first."""
    nodes = []
    while (node := value.producer()) is not None and is_view(node):
        nodes.append(node)
        value = input_of(node, 0)
    return nodes


def reordering_node(value: ir.Value) -> ir.Node | None:
    """Of the views that lead to `value`, the one to name: the user's own, and a Transpose."""
    views = views_before(value)
    return min(views, key=lambda n: (source_of(n).is_part, n.op_type != "Transpose"), default=None)


def behind_views(value: ir.Value) -> tuple[ir.Value, View]:
    """The tensor that `value` is a reordering of, and that reordering."""
    nodes = views_before(value)
    value = input_of(nodes[-1], 0) if nodes else value
    view = View(shape_of(value))
    for node in reversed(nodes):
        view = step_through(view, node)
    return value, view


def channels_last(shape: tuple[int, ...]) -> View:
    """From NCHW to NHWC, and from NCW to an image of one row."""
    view = View(shape).transpose((0, *range(2, len(shape)), 1))
    return view.reshape((shape[0], 1, shape[2], shape[1])) if len(shape) == 3 else view


def enter(rewriter: Rewriter, value: ir.Value, view: View) -> ir.Value:
    """`value` seen through `view`: straight from the layer that sends it, if that is in order.

    It comes in the container that a layer would send it in, since one may be made to later.
    """
    source, before = behind_views(value)
    if before.then(view).keeps_order:
        if is_hardware(source.producer()):
            return source
        if integer_type(source) == integer_type(value):
            value, view = source, View(before.start).reshape(view.end)
    datatype = integer_type(value)
    return apply_view(
        rewriter, cast(rewriter, value, container_for(datatype) if datatype else None), view
    )


def enter_image(rewriter: Rewriter, value: ir.Value) -> ir.Value:
    view = channels_last(shape_of(value))
    image = enter(rewriter, value, view)
    if value_layout(image) not in (None, NHWC) and not is_hardware(image.producer()):
        # The host's tensor has the elements in order, but names its axes otherwise.
        image = apply_view(rewriter, cast(rewriter, value, image.dtype), view)
    is_ours = image is not value and (is_hardware(image.producer()) or is_view(image.producer()))
    if is_ours and len(shape_of(image)) == 4 and value_layout(image) is None:
        rewriter.annotate(image, layout=NHWC)
    return image


def leave(rewriter: Rewriter, stream: ir.Value, view: View, old: ir.Value) -> ir.Value:
    """What `old` holds, from the output of a layer and the view that leads from it to `old`."""
    view = View(shape_of(stream)).then(view)
    if origin := Origin.parse(annotations_of(old).get(ORIGIN)):
        rewriter.annotate(stream, origin=str(Origin(origin.tensor, view.then(origin.view))))
    result = apply_view(rewriter, stream, view)
    if old.dtype is not None and result.dtype != old.dtype:
        result = rewriter.apply("Cast", result, to=old.dtype)
        rewriter.annotate(result, datatype=integer_type(stream))
    if result is stream:
        # It stands for `old` itself, so it has that one's layout, or none.
        rewriter.set_annotation(stream, LAYOUT, None)
        rewriter.annotate(stream, layout=value_layout(old))
    return result
