"""Chains: runs of elementwise ops, each monotone in its one computed input."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx_ir as ir

from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.ir_values import array_of, sole_reader, static_shape
from leeboard.graph.source_nodes import inherit_source
from leeboard.numerics.executor import run_node
from leeboard.ops.catalogue import has
from leeboard.ops.own.table import TableLookup
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.traits import Trait
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import FLOATS, is_integer_stream

PER_PIXEL = (
    "a scale or offset before it differs from pixel to pixel\n"
    "use one for the whole tensor, or one for each channel"
)


def data_input(node: ir.Node | None) -> ir.Value | None:
    """The computed input of a node that can be part of a chain; None for any other node."""
    if node is None or not has(node, Trait.MONOTONE):
        return None
    computed = [value for value in node.inputs if value is not None and value.const_value is None]
    if len(computed) != 1 or (
        computed[0] is not node.inputs[0] and not has(node, Trait.EITHER_SIDE)
    ):
        return None
    source, result = computed[0], node.outputs[0]
    if source.dtype not in FLOATS or result.dtype not in FLOATS:
        return None
    if not static_shape(source) or static_shape(source) != static_shape(result):
        return None
    if has(node, Trait.SLOPED):
        slopes = [*map(array_of, node.inputs[1:]), *(a.value for a in node.attributes.values())]
        return source if all(np.all(np.asarray(slope) >= 0) for slope in slopes) else None
    return source


def compact(array: Array) -> Array:
    """The array with each axis along which it does not vary cut to length 1."""
    for axis in range(array.ndim):
        if array.shape[axis] > 1:
            first = array.take([0], axis)
            array = first if np.all(array == first) else array
    return np.asarray(array)


def with_rank(array: Array, rank: int) -> Array:
    """A constant with as many axes as the tensor that it broadcasts to."""
    return array.reshape((1,) * (rank - array.ndim) + array.shape)


@dataclass(frozen=True)
class Chain:
    """`nodes` are in the order that they run, from `root` on. There may be none.

    Those of a curve may read the result of any earlier one.
    """

    root: ir.Value
    nodes: tuple[ir.Node, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return static_shape(self.root) or ()

    @cached_property
    def varying_axes(self) -> set[int]:
        """The axes along which the chain is not the same function everywhere."""
        axes = set()
        for node in self.nodes:
            if isinstance(op := Rewriter.op(node), MultiThreshold):
                rows = (static_shape(node.inputs[1]) or (1,))[0]
                axes |= {op.channel_axis(len(self.shape))} if rows > 1 else set()
                continue
            for slot, constant in enumerate(map(array_of, node.inputs)):
                if constant is not None and constant.size > 1 and not _is_table(node, slot):
                    sizes = compact(with_rank(constant, len(self.shape))).shape
                    axes |= {axis for axis, size in enumerate(sizes) if size > 1}
        return axes

    def then(self, node: ir.Node) -> "Chain":
        return Chain(self.root, (*self.nodes, node))

    def evaluate(self, values: Array, opset: int) -> Array:
        """Run the real ops. `values` has the root's rank, and its size on each varying axis."""
        assert self.root.dtype is not None
        tensors = {self.root.name or "": values.astype(self.root.dtype.numpy())}
        result = self.root.name or ""
        for node, constants in self._steps:
            tensors |= run_node(node, tensors | constants, {"": opset})
            result = node.outputs[0]
        return tensors[result]

    def replay(
        self, rewriter: Rewriter, root: ir.Value, adapt: Callable[[Array], Array]
    ) -> ir.Value:
        """The same ops on another root, with `adapt` applied to each constant that is no scalar."""
        copies: dict[ir.Value | None, ir.Value] = {self.root: root}
        for node in self.nodes:
            inputs: list[ir.Value | None] = []
            for slot, value in enumerate(node.inputs):
                constant = None if _is_table(node, slot) else array_of(value)
                if value is not None and constant is not None and constant.ndim:
                    moved = constant.reshape(()) if constant.size == 1 else adapt(constant)
                    inputs.append(rewriter.constant(moved, value.name or "param"))
                else:
                    inputs.append(copies.get(value, value))
            attrs = frozen_node(node).attrs
            again = rewriter.node(node.op_type, inputs, attrs, domain=node.domain)
            inherit_source(again, node)
            root = copies[node.outputs[0]] = again.outputs[0]
        return root

    @cached_property
    def _steps(self) -> list[tuple[FrozenNode, dict[str, Array]]]:
        steps = []
        for node in self.nodes:
            constants = {
                value.name or "": constant if _is_table(node, slot) else compact(constant)
                for slot, value in enumerate(node.inputs)
                if value is not None and (constant := array_of(value)) is not None
            }
            steps.append((frozen_node(node), constants))
        return steps


def _is_table(node: ir.Node, slot: int) -> bool:
    """Whether an input of an elementwise node is a constant that does not broadcast."""
    return slot == 1 and isinstance(Rewriter.op(node), MultiThreshold | TableLookup)


def nearest_chain(value: ir.Value) -> Chain:
    """Back from `value` to the nearest integer tensor, or as far as elementwise ops go."""
    nodes: list[ir.Node] = []
    while not is_integer_stream(value) and (source := data_input(node := value.producer())):
        assert node is not None
        nodes.append(node)
        value = source
    return Chain(value, tuple(reversed(nodes)))


def longest_chain(value: ir.Value, stops: Callable[[Chain], bool] = lambda _: False) -> Chain:
    """As `nearest_chain`, but on through each integer tensor that exists for this chain alone,
    until the chain so far is one that `stops`.
    """
    chain = nearest_chain(value)
    while is_integer_stream(chain.root) and (
        chain.root is value or (_private(chain) and not stops(chain))
    ):
        node = chain.root.producer()
        if node is None or (source := data_input(node)) is None:
            break
        earlier = nearest_chain(source)
        # An integer root is never traded for a float one: it may be all that the host sends.
        if chain.nodes and not is_integer_stream(earlier.root):
            break
        chain = Chain(earlier.root, (*earlier.nodes, node, *chain.nodes))
    return chain


def _private(chain: Chain) -> bool:
    inner = [chain.root, *(node.outputs[0] for node in chain.nodes[:-1])]
    return all(sole_reader(value) is not None for value in inner)
