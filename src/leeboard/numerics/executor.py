"""The executor: runs a graph node by node, custom and hardware ops included."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenGraph, FrozenModel, FrozenNode
from leeboard.numerics.control_flow import run_control_flow
from leeboard.ops.base import InvalidNodeError, Op, UnsupportedOpError
from leeboard.ops.catalogue import has
from leeboard.ops.functions import Functions, bound_body, called_function, function_table
from leeboard.ops.qonnx.markers import Partition
from leeboard.ops.qonnx.threshold_layouts import with_threshold_layouts
from leeboard.ops.registry import custom_op
from leeboard.ops.runtime import run_standard
from leeboard.ops.traits import Trait

# Tensors by name. Most are arrays; ONNX also has sequences and maps.
Values = Mapping[str, Any]
Failure = InvalidNodeError | UnsupportedOpError
# Is shown each node that has run, with the values so far, and returns those to force.
Observer = Callable[[FrozenNode, Values], Values]

_open_partitions: ContextVar[tuple[Path, ...]] = ContextVar("partitions", default=())


@dataclass
class Execution:
    """One run of a graph: its tensors, the nodes that failed, and the tensors that are random."""

    values: dict[str, Any]
    failures: list[Failure] = field(default_factory=list)
    random: set[str] = field(default_factory=set)


class Executor:
    """Runs one model on many samples. What depends on constants alone is computed once.

    `nodes` are the model's, in an order that can run. A subclass may override `compute`.
    """

    def __init__(self, model: FrozenModel, nodes: Sequence[FrozenNode] | None = None) -> None:
        self.model = model
        self.nodes = with_threshold_layouts(model).graph.nodes if nodes is None else nodes
        self.functions = function_table(model)
        self._constants = {name: constant.array for name, constant in model.graph.initializers}
        self._ops = {id(node): custom_op(node) for node in self.nodes}
        self._wiring = [(n, {*n.reads}, {*n.outputs} - {""}) for n in self.nodes]
        self._last_reader = {name: node for node, reads, _ in self._wiring for name in reads}
        self._outputs = dict.fromkeys(name for name, _ in model.graph.outputs)

    def run(self, feed: Values, observe: Observer | None = None) -> dict[str, Array]:
        """The graph's outputs by name. Other tensors are freed after their last reader."""
        values = self._run_through(feed, observe, free=True)
        return {name: values[name] for name in self._outputs}

    def tensors(self, feed: Values) -> dict[str, Array]:
        """Every tensor of one run, inputs and constants included."""
        return self._run_through(feed, None, free=False)

    def attempt(self, feed: Values, observe: Observer | None = None) -> Execution:
        """Every tensor that can be computed, in a graph that may be broken."""
        execution = Execution({**self._constants, **feed})
        for _ in self.steps(execution, observe):
            pass
        return execution

    def steps(
        self, execution: Execution, observe: Observer | None = None, earlier: Values | None = None
    ) -> Iterator[FrozenNode]:
        """Runs the nodes into `execution`, and yields each. A failure stops only what reads it.

        To replay a run, give its tensors as `earlier`: a node then runs only if an input has been
        replaced since.
        """
        values, random = execution.values, execution.random
        known = self._constants if earlier is None else earlier
        unreached: set[str] = set()
        for node, reads, writes in self._wiring:
            is_known = known.keys() >= writes
            try:
                if not unreached.isdisjoint(reads) or not (is_known or earlier is None):
                    unreached.update(writes)
                else:
                    unchanged = known.keys() >= reads and all(
                        values.get(n) is known[n] for n in reads
                    )
                    if unchanged and is_known:
                        results = {name: known[name] for name in node.outputs if name}
                    else:
                        results = self.compute(node, values)
                    values.update(results)
                    drawn = not random.isdisjoint(reads) and not has(node, Trait.READS_SHAPE)
                    if drawn or (
                        not self._ops[id(node)] and _is_random(node, values, self.functions)
                    ):
                        random.update(writes)
                    elif unchanged and earlier is None:
                        self._constants.update(results)
                    if observe:
                        values.update(observe(node, values))
            except (InvalidNodeError, UnsupportedOpError) as error:
                execution.failures.append(error)
                unreached.update(name for name in writes if name not in values)
            yield node

    def compute(self, node: FrozenNode, values: Values) -> dict[str, Array]:
        """A node's outputs by name; it need not be one of the model's."""
        op = self._ops.get(id(node)) or custom_op(node)
        return _run(node, op, values, self.opsets_of(node), self.functions)

    def opsets_of(self, node: FrozenNode) -> Mapping[str, int]:
        return self.model.opsets

    def _run_through(self, feed: Values, observe: Observer | None, free: bool) -> dict[str, Array]:
        execution = Execution({**self._constants, **feed})
        for node, (_, reads, _) in zip(self.steps(execution, observe), self._wiring):
            if execution.failures:
                raise execution.failures[0]
            for name in reads if free else ():
                if self._last_reader[name] is node and name not in self._outputs:
                    execution.values.pop(name, None)
        return execution.values


def run_node(node: FrozenNode, values: Values, opsets: Mapping[str, int]) -> dict[str, Array]:
    """A node's outputs by name. Raises `InvalidNodeError` or `UnsupportedOpError`."""
    return _run(node, custom_op(node), values, opsets, {})


def body_tensors(
    body: FrozenGraph,
    inputs: Sequence[Any],
    outer: Values,
    opsets: Mapping[str, int],
    functions: Functions,
) -> dict[str, Array]:
    """Every tensor of one run of a subgraph or a function's body, which may read `outer`."""
    feed = {name: outer[name] for name in body.outer_reads if name in outer}
    feed.update(zip((name for name, _ in body.fed_inputs), inputs))
    model = FrozenModel(body, opsets, functions=tuple(functions.values()))
    return Executor(model, body.nodes).tensors(feed)


def _run(
    node: FrozenNode, op: Op | None, values: Values, opsets: Mapping[str, int], functions: Functions
) -> dict[str, Array]:
    for name in node.inputs if op else node.reads:
        if name and name not in values:
            raise InvalidNodeError(node, f"it reads {name!r}, which nothing before it produces")
    try:
        with np.errstate(all="ignore"):
            if op is None or (functions and called_function(node, functions)):
                results = _run_nested(node, values, opsets, functions)
            else:
                inputs = [values[name] for name in node.inputs if name]
                is_partition = isinstance(op, Partition)
                results = _run_partition(node, inputs) if is_partition else op.execute(inputs)
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        raise InvalidNodeError(node, f"its inputs do not fit its attributes: {error}") from error
    if results is None:
        return dict(zip(filter(None, node.outputs), run_standard(node, values, opsets)))
    return {name: result for name, result in zip(node.outputs, results) if name}


def _is_random(node: FrozenNode, values: Values, functions: Functions) -> bool:
    """Whether the node, or any inside it, draws random numbers."""
    if node.op_type == "Dropout" and len(node.inputs) > 2:
        return bool(np.any(values.get(node.inputs[2], False)))
    function = called_function(node, functions) if functions else None
    bodies = [function.body] if function else node.subgraphs if not node.domain else ()
    if not bodies:
        return has(node, Trait.RANDOM)
    others = {key: each for key, each in functions.items() if each is not function}
    return any(_is_random(inner, values, others) for body in bodies for inner in body.nodes)


def _run_nested(
    node: FrozenNode, values: Values, opsets: Mapping[str, int], functions: Functions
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
    outer: Values,
    opsets: Mapping[str, int],
    functions: Functions,
    body: FrozenGraph,
    inputs: Sequence[Array],
) -> list[Array]:
    values = body_tensors(body, inputs, outer, opsets, functions)
    for name, _ in body.outputs:
        if name not in values:
            raise InvalidNodeError(owner, f"its body returns {name!r}, which nothing produces")
    return [values[name] for name, _ in body.outputs]


def _run_partition(node: FrozenNode, inputs: Sequence[Array]) -> list[Array]:
    op = Partition(node)
    if op.path in _open_partitions.get():
        raise op.invalid(f"its model {op.path} contains itself")
    model = op.load()
    names = [name for name, _ in model.graph.fed_inputs]
    if len(names) != len(inputs):
        raise op.invalid(f"it has {len(inputs)} inputs, and its model has {len(names)}")
    token = _open_partitions.set((*_open_partitions.get(), op.path))
    try:
        return list(Executor(model).run(dict(zip(names, inputs))).values())
    finally:
        _open_partitions.reset(token)
