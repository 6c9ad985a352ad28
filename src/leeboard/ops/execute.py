"""The Python back end: runs a graph node by node, custom and hardware ops included."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode
from leeboard.ops.base import InvalidNodeError, Op
from leeboard.ops.bodies import run_control_flow
from leeboard.ops.catalogue import has
from leeboard.ops.functions import Functions, bound_body, called_function, function_table
from leeboard.ops.qonnx.threshold_layouts import with_threshold_layouts
from leeboard.ops.registry import custom_op
from leeboard.ops.runtime import run_standard
from leeboard.ops.traits import Trait

# Sees each tensor as it is computed, and may return an array to carry on with in its place.
Observer = Callable[[FrozenNode, str, Array], Array | None]


def run_node(
    node: FrozenNode,
    values: Mapping[str, Array],
    opsets: Mapping[str, int],
    functions: Functions | None = None,
) -> dict[str, Array]:
    """A node's outputs by name. Raises `InvalidNodeError` or `UnsupportedOpError`."""
    return _run(_Step.of(node, functions or {}), values, opsets, functions or {})


class _Step(NamedTuple):
    """A node, with what need be found out about it only once."""

    node: FrozenNode
    reads: tuple[str, ...]
    op: Op | None

    @classmethod
    def of(cls, node: FrozenNode, functions: Functions) -> "_Step":
        return cls(node, node.reads, None if called_function(node, functions) else custom_op(node))


def _run(
    step: _Step, values: Mapping[str, Array], opsets: Mapping[str, int], functions: Functions
) -> dict[str, Array]:
    node, reads, op = step
    for name in reads:
        if name not in values:
            raise InvalidNodeError(node, f"it reads {name!r}, which nothing before it produces")
    try:
        with np.errstate(all="ignore"):
            results = (
                op.execute([values[name] for name in node.inputs if name])
                if op
                else _run_nested(node, values, opsets, functions)
            )
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise InvalidNodeError(node, f"its inputs do not fit its attributes: {error}") from error
    if results is None:
        return dict(zip(filter(None, node.outputs), run_standard(node, values, opsets)))
    return {name: result for name, result in zip(node.outputs, results) if name}


def is_random(
    node: FrozenNode, values: Mapping[str, Array], functions: Functions | None = None
) -> bool:
    """Whether the node, or any inside it, draws random numbers."""
    if node.op_type == "Dropout" and len(node.inputs) > 2:
        return bool(np.any(values.get(node.inputs[2], False)))
    function = called_function(node, functions) if functions else None
    bodies = [function.body] if function else node.subgraphs
    others = {key: each for key, each in (functions or {}).items() if each is not function}
    return has(node, Trait.RANDOM) or any(
        is_random(inner, values, others) for body in bodies for inner in body.nodes
    )


def _run_nested(
    node: FrozenNode, values: Mapping[str, Array], opsets: Mapping[str, int], functions: Functions
) -> list[Array] | None:
    """The outputs of a call, or of a body with custom ops; None for onnxruntime's own nodes."""
    if function := called_function(node, functions):
        # Without the function itself, one that calls itself is an unknown op and not a loop.
        others = {key: each for key, each in functions.items() if each is not function}
        given = [values.get(name, np.empty(0)) for name in node.inputs]
        return _run_body(node, {}, function.opsets, others, bound_body(function, node), given)
    nested = (each for body in node.subgraphs for graph in body.walk() for each in graph.nodes)
    if any(inner.domain or called_function(inner, functions) for inner in nested):
        run = partial(_run_body, node, values, opsets, functions)
        return run_control_flow(node, [values.get(name) for name in node.inputs], run)
    return None


def _run_body(
    owner: FrozenNode,
    outer: Mapping[str, Array],
    opsets: Mapping[str, int],
    functions: Functions,
    body: FrozenGraph,
    inputs: Sequence[Array],
) -> list[Array]:
    own = {name: constant.array for name, constant in body.initializers}
    own.update(zip((name for name, _ in body.fed_inputs), inputs))
    values = ChainMap(own, {name: outer[name] for name in body.outer_reads if name in outer})
    for node in body.nodes:
        own.update(run_node(node, values, opsets, functions))
    for name, _ in body.outputs:
        if name not in values:
            raise InvalidNodeError(owner, f"its body returns {name!r}, which nothing produces")
    return [values[name] for name, _ in body.outputs]


class Executor:
    """Runs one model on many samples. What depends on constants alone is computed once."""

    def __init__(self, model: FrozenModel) -> None:
        self.model = model
        graph = with_threshold_layouts(model).graph
        self._functions = function_table(model)
        self._fixed = {name: constant.array for name, constant in graph.initializers}
        self._steps = [_Step.of(node, self._functions) for node in graph.nodes]
        self._last_reader = {name: step.node for step in self._steps for name in step.reads}
        self._outputs = dict.fromkeys(name for name, _ in graph.outputs)

    def run(self, feed: Mapping[str, Array], observe: Observer | None = None) -> dict[str, Array]:
        """The graph's outputs by name."""
        values = {**self._fixed, **feed}
        for step in self._steps:
            node, reads, _ = step
            if all(name in self._fixed for name in node.outputs if name):
                results = {name: self._fixed[name] for name in node.outputs if name}
            else:
                results = _run(step, values, self.model.opsets, self._functions)
                constant = all(name in self._fixed and name not in feed for name in reads)
                if constant and not is_random(node, values, self._functions):
                    self._fixed.update(results)
            for name, array in results.items():
                forced = observe(node, name, array) if observe else None
                values[name] = array if forced is None else forced
            for name in reads:
                if self._last_reader[name] is node and name not in self._outputs:
                    values.pop(name, None)
        return {name: values[name] for name in self._outputs}

    def tensors(self, feed: Mapping[str, Array]) -> dict[str, Array]:
        """Every tensor of one run, inputs and constants included."""
        seen = {**self._fixed, **feed}
        self.run(feed, lambda _node, name, array: seen.update({name: array}))
        return seen
