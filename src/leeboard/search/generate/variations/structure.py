"""Other neighbours for a node: second readers, residuals, other ports, and repeats of it."""

import numpy as np

from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.arithmetic import NEUTRAL
from leeboard.ops.catalogue import has, is_hardware, kind, kinds_with
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.ops.traits import Trait
from leeboard.search.generate.catalog import variation
from leeboard.search.generate.draft import Draft
from leeboard.search.generate.tensor import Tensor


def _result(d: Draft, node: FrozenNode) -> Tensor:
    """One of the node's results that something needs."""
    d.require(not is_hardware(node) and not d.graph.constants.keys() >= set(node.inputs))
    return d[d.one_of([n for n in node.outputs if n in d.outputs or n in d.graph.consumers])]


def _layer(d: Draft, x: Tensor) -> str:
    """The result of a plain node on `x`, with its type."""
    op_type = d.choose(("Relu", "Mul", "Add", "Neg")) if is_float(x.dtype) else "Identity"
    if op_type in ("Mul", "Add"):
        operand = d.constant(np.array(d.choose((2, 3, -2)), x.dtype))
        return d.add(op_type, [x.name, operand]).outputs[0]
    return d.add(op_type, [x.name]).outputs[0]


def _joined(d: Draft, first: str, second: str) -> str:
    op_type = d.choose(("Add", "Add", "Sub", "Concat", "Mul"))
    d.require(is_float(d[first].dtype))
    attrs = {"axis": d.choose((1, -1))} if op_type == "Concat" else {}
    return d.add(op_type, [first, second][:: d.choose((1, -1))], attrs).outputs[0]


def _in_place_of(d: Draft, output: str, name: str) -> None:
    d.outputs[d.outputs.index(output)] = name


@variation("forks", weight=4)
def second_reader(d: Draft, node: FrozenNode) -> None:
    """A fork: to another op, or to a second node like the first reader."""
    x = _result(d, node)
    readers = [each for each in d.readers(x.name) if not is_hardware(each)]
    if not readers and x.name in d.outputs:
        _in_place_of(d, x.name, _layer(d, x))
    for _ in range(d.choose((1, 1, 1, 2))):
        like = readers and d.chance(0.4)
        d.outputs.append(d.copy(readers[0], {}).outputs[-1] if like else _layer(d, x))


@variation("forks", weight=3)
def residual(d: Draft, node: FrozenNode) -> None:
    """A fork that joins again, with the skipping tensor at either port."""
    x = d[node.inputs[0]] if node.inputs and d.chance(0.3) else _result(d, node)
    d.require(x.value is None and not is_hardware(node))
    ends = [name for name in d.outputs if d[name].type == x.type and name != x.name]
    if ends and d.chance(0.6):
        _in_place_of(d, ends[0], _joined(d, x.name, ends[0]))
    elif x.name in d.outputs:
        _in_place_of(d, x.name, _joined(d, x.name, _layer(d, x)))
    else:
        d.outputs.append(_joined(d, x.name, d.input(x)))


@variation("inner-outputs", weight=2)
def also_an_output(d: Draft, node: FrozenNode) -> None:
    d.require(not is_hardware(node) and not d.graph.constants.keys() >= set(node.inputs))
    name = d.one_of([each for each in node.outputs if each and each not in d.outputs])
    d.outputs.insert(d.choose((len(d.outputs), 0)), name)


@variation(weight=3)
def followed(d: Draft, node: FrozenNode) -> None:
    """A node after an output, which at times reads it at its second port."""
    x = _result(d, node)
    d.require(x.name in d.outputs)
    joins = d.chance(0.5)
    _in_place_of(d, x.name, _joined(d, x.name, d.input(x)) if joins else _layer(d, x))


@variation("repeated-inputs", weight=1.5)
def read_twice(d: Draft, node: FrozenNode) -> None:
    """A node with one tensor at both its ports, as a square has."""
    x = _result(d, node)
    result = _joined(d, x.name, x.name)
    if x.name in d.outputs:
        _in_place_of(d, x.name, result)
    else:
        d.outputs.append(result)


@variation("old-domains")
def in_old_domain(d: Draft, node: FrozenNode) -> None:
    d.require(kind(node) in ("Quant", "BipolarQuant") and node.domain == QONNX_DOMAIN)
    d.move(node, "onnx.brevitas")


@variation(weight=2)
def preceded(d: Draft, node: FrozenNode) -> None:
    """A node before an input."""
    d.require(not is_hardware(node))
    fed = dict(d.graph.fed_inputs)
    place = d.one_of([n for n, name in enumerate(node.inputs) if name in fed])
    d.require(is_float(d[node.inputs[place]].dtype) and (kind(node) != "Div" or place == 0))
    d.rewire(node, place, _layer(d, d[node.inputs[place]]))


@variation()
def bypassed(d: Draft, node: FrozenNode) -> None:
    """Its neighbours side by side, or next to the graph's input or output."""
    x = _result(d, node)
    d.require(len(node.outputs) == 1 and node.inputs[0] not in d.graph.constants)
    d.require(all(kind(each) != "Div" for each in d.nodes))
    for reader in d.readers(x.name):
        inputs = tuple(node.inputs[0] if name == x.name else name for name in reader.inputs)
        d.change(reader, inputs=inputs)
    if x.name in d.outputs:
        d.require(node.inputs[0] not in d.outputs)
        _in_place_of(d, x.name, node.inputs[0])
    d.nodes.remove(node)


@variation(weight=5)
def swapped(d: Draft, node: FrozenNode) -> None:
    d.require(has(node, Trait.EITHER_SIDE) and kind(node) != "Sub")
    d.change(node, inputs=node.inputs[::-1])


@variation(weight=6)
def reversed_operands(d: Draft, node: FrozenNode) -> None:
    """Where their order matters, which a pass that handles several ops at once may forget."""
    d.require(kind(node) in ("Sub", "Concat", "MatMul"))
    d.change(node, inputs=node.inputs[::-1])


@variation()
def other_arithmetic(d: Draft, node: FrozenNode) -> None:
    d.require(has(node, Trait.ARITHMETIC) and is_float(d[node.outputs[0]].dtype))
    op_type = d.choose([each for each in kinds_with(Trait.ARITHMETIC) if each != node.op_type])
    divisor = d[node.inputs[1]].value
    d.require(op_type != "Div" or (divisor is not None and divisor.all()))
    d.require(d.space.ops is None or op_type in d.space.ops)
    d.change(node, op_type=op_type)


@variation(weight=6)
def other_identity(d: Draft, node: FrozenNode) -> None:
    """Another op with its neutral element, on either side of a Sub, where there was one."""
    d.require(has(node, Trait.ARITHMETIC) and not is_hardware(node))
    neutral, constants = NEUTRAL[kind(node)], map(d.graph.constants.get, node.inputs)
    place = d.one_of([n for n, c in enumerate(constants) if c and (c.array == neutral).all()])
    x, old = node.inputs[1 - place], d[node.inputs[place]]
    forms = [(op_type, False) for op_type in kinds_with(Trait.ARITHMETIC)]
    op_type, is_first = d.choose([("Sub", True), *forms])
    d.require((op_type, is_first) != (node.op_type, place == 0))
    d.require(d.space.ops is None or op_type in d.space.ops)
    operand = d.constant(np.full(old.dims, NEUTRAL[op_type], old.dtype))
    d.change(node, op_type=op_type, inputs=(operand, x) if is_first else (x, operand))


@variation(weight=2)
def third_branch(d: Draft, node: FrozenNode) -> None:
    d.require(kind(node) == "Concat")
    source = d.graph.producers.get(d.choose(node.inputs))
    if source is None or len(source.outputs) > 1 or not source.inputs:
        name = d.input(d[node.inputs[0]])
    else:
        name = d.copy(source, {source.inputs[0]: d.input(d[source.inputs[0]])}).outputs[0]
    d.change(node, inputs=(*node.inputs, name))


@variation(weight=2)
def twice(d: Draft, _: FrozenNode) -> None:
    """The whole graph again, after itself or beside itself, so that a pass matches twice."""
    old = d.graph
    names = {name: d.input(d[name]) for name, _ in old.fed_inputs}
    first, last = old.fed_inputs[0], old.outputs[0]
    if first.type == last.type and d.chance(0.6) and all(kind(n) != "Div" for n in old.nodes):
        names[first.name] = last.name
        d.outputs.remove(last.name)
    elif "forks" in d.space.traits and d.chance(0.5):
        names[first.name] = first.name
    for node in old.nodes:
        names.update(zip(node.outputs, d.copy(node, names).outputs))
    d.outputs += [names[name] for name, _ in old.outputs]
