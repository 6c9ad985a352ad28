"""What no single op gives: subgraphs that read outer tensors, and nodes that repeat others."""

import numpy as np

from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenNode, TensorType
from leeboard.ops.catalogue import has
from leeboard.ops.traits import Trait
from leeboard.search.generate.builder import Builder
from leeboard.search.generate.catalog import maker
from leeboard.search.generate.space import SIGNED, Maker
from leeboard.search.generate.tape import UnfitError
from leeboard.search.generate.tensor import Tensor
from leeboard.search.generate.values import draw_values

_FLAG = TensorType("bool", ())


@maker("If", dtypes=SIGNED, weight=0.4)
@maker("Loop", dtypes=SIGNED, weight=0.1)
def control_flow(g: Builder, op_type: str) -> None:
    g.require("subgraphs" in g.space.traits)
    x = g.operand()
    others = [t for t in g.tensors if t.type == x.type or (t.dtype == x.dtype and t.shape == ())]
    # What only a subgraph reads is what a pass is likeliest to overlook.
    outer = g.choose(others) if g.chance(0.6) else g.parameter(g.broadcast_shape(x), x.dtype)
    stem = f"s{len(g.nodes)}"
    if op_type == "Loop":
        trips = g.constant(np.array(2, np.int64))
        g.node(op_type, [trips, None, x], {"body": _body(g, stem, x, outer)}, outputs=[x.type])
        return
    fixed = g.chance(0.2) or "bool" not in g.space.dtypes
    flag = g.constant(np.array(g.chance(0.5))) if fixed else g.input("bool", ())
    flag.data = False
    branches = {
        "then_branch": _branch(g, f"{stem}_a", x, outer, g.choose(("Add", "Mul", "Sub"))),
        "else_branch": _branch(g, f"{stem}_b", x, outer, g.choose(("Sub", "Identity", "Neg"))),
    }
    if g.chance(0.15):
        inner = FrozenNode("If", (flag.name,), (f"{stem}_n",), branches, name=f"{stem}_n")
        nested = _graph(f"{stem}_nested", inner, x)
        branches = {"then_branch": nested, "else_branch": _branch(g, f"{stem}_o", x, outer, "Neg")}
    g.node(op_type, [flag], branches, outputs=[x.type])


def _echo(g: Builder, _: str) -> None:
    """An earlier node again, with the same constants: on the same operand, or on another."""
    node = g.one_of([n for n in g.nodes[::-1] if n.inputs and not n.subgraphs])
    inputs = [g.named(name) if name else None for name in node.inputs]
    outputs = [g.named(name) for name in node.outputs]
    first = inputs[0]
    if first is None or outputs[0].lanes or has(node, Trait.PARTIAL):
        return
    g.require({"forks", "shared-constants"} <= g.space.traits)
    swaps = node.op_type in ("Add", "Sub", "Mul", "Concat", "Less", "Greater")
    kind = g.choose(("same", "other", "swapped", "swapped") if swaps else ("same", "other"))
    if kind == "other" and first.data and first.value is None:
        inputs[0] = other = g.input(first.dtype, first.shape)
        other.datatype, other.layout = first.datatype, first.layout
    elif kind == "swapped":
        inputs.reverse()
    types = [tensor.type for tensor in outputs]
    made = g.node(node.op_type, inputs, node.attrs, domain=node.domain, outputs=types)
    if node.domain:
        made[0].datatype = outputs[0].datatype
    if g.chance(0.7) and made[0].dtype in SIGNED and None not in made[0].shape:
        g.apply("Add", outputs[0], made[0])


def _twin(g: Builder, _: str) -> None:
    """The last node again on another branch, with equal constants or with others of their shape."""
    node = g.one_of([n for n in g.nodes[-1:] if n.inputs and not n.subgraphs])
    inputs = [g.named(name) if name else None for name in node.inputs]
    first, result = inputs[0], g.named(node.outputs[0])
    if first is None or first.value is not None or result.lanes or has(node, Trait.PARTIAL):
        raise UnfitError
    if not g.may("forks", 0.25):
        inputs[0] = other = g.input(first.dtype, first.shape)
        other.datatype, other.layout = first.datatype, first.layout
    differs = g.chance(0.35) and has(node, Trait.ARITHMETIC)
    for place, tensor in enumerate(inputs):
        if tensor and tensor.value is not None:
            drawn = draw_values(g, tensor.dims, tensor.dtype, sign="nonzero")
            inputs[place] = g.constant(drawn if differs else tensor.value)
    types = [g.named(name).type for name in node.outputs]
    g.node(node.op_type, inputs, node.attrs, domain=node.domain, outputs=types)


ECHO = Maker("echo", "", _echo)
TWIN = Maker("twin", "", _twin)


def _branch(g: Builder, name: str, x: Tensor, outer: Tensor, op_type: str) -> FrozenGraph:
    g.require(g.allows(op_type))
    inputs = (x.name, outer.name) if op_type not in ("Identity", "Neg") else (x.name,)
    return _graph(f"{name}_graph", FrozenNode(op_type, inputs, (name,), {}, name=name), x)


def _body(g: Builder, stem: str, x: Tensor, outer: Tensor) -> FrozenGraph:
    g.require(g.allows("Add") and g.allows("Identity"))
    trip, going, carried, again, result = (f"{stem}_{part}" for part in "igxky")
    return FrozenGraph(
        nodes=(
            FrozenNode("Identity", (going,), (again,), {}, name=again),
            FrozenNode("Add", (carried, outer.name), (result,), {}, name=result),
        ),
        inputs=(
            Declaration(trip, TensorType("int64", ())),
            Declaration(going, _FLAG),
            Declaration(carried, x.type),
        ),
        outputs=(Declaration(again, _FLAG), Declaration(result, x.type)),
        name=f"{stem}_body",
    )


def _graph(name: str, node: FrozenNode, like: Tensor) -> FrozenGraph:
    return FrozenGraph((node,), (), (Declaration(node.outputs[0], like.type),), name=name)
