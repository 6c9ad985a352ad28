"""Which ops go to hardware. Each lowering registers here; placement and obstacles read it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import onnx_ir as ir

from leeboard.graph.ir_values import array_of
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import is_integer_stream

# Replaces a node by layers, or returns why it cannot.
Lower = Callable[[ir.Node, Rewriter], str | None]
Group = Literal["spatial", "channelwise"]
Test = Callable[[ir.Node], bool]


class Lowering(NamedTuple):
    """How an op becomes layers. `group` names the pass that applies it.

    `fits` says whether a node has a form that hardware has, and `advice` gives the reason and the
    remedy if not. `is_ready` says whether its tensors have become integers.
    """

    group: Group
    lower: Lower
    fits: Test
    advice: tuple[str, str] | None
    is_ready: Test


LOWERINGS: dict[str, Lowering] = {}


def computed_inputs(node: ir.Node) -> list[ir.Value]:
    return [value for value in node.inputs if value is not None and array_of(value) is None]


def reads_integers(node: ir.Node) -> bool:
    streams = computed_inputs(node)
    return bool(streams) and all(map(is_integer_stream, streams))


def on_integers(node: ir.Node) -> bool:
    return reads_integers(node) and all(map(is_integer_stream, node.outputs))


def lowering(
    group: Group,
    *kinds: str,
    fits: Test = lambda _: True,
    advice: tuple[str, str] | None = None,
    is_ready: Test = on_integers,
) -> Callable[[Lower], Lower]:
    """Register a function as the `Lowering` of these ops."""

    def register(lower: Lower) -> Lower:
        LOWERINGS.update(dict.fromkeys(kinds, Lowering(group, lower, fits, advice, is_ready)))
        return lower

    return register
