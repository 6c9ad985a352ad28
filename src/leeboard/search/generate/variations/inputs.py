"""Other datatypes and shapes for what a node reads."""

from dataclasses import replace

from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import is_float
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait
from leeboard.search.generate.builder import INPUT_DATATYPES
from leeboard.search.generate.catalog import variation
from leeboard.search.generate.draft import Draft
from leeboard.search.generate.layouts import computed
from leeboard.search.generate.tensor import Tensor

_WIDE_DATATYPES = ("INT16", "UINT32", "INT32", "INT64", "FIXED<8,4>")


@variation("datatypes", weight=3)
def other_input_type(d: Draft, _: FrozenNode) -> None:
    x = d[d.one_of([name for name, found in d.graph.fed_inputs if found.dtype == "float32"])]
    d.require(all(kind(each) != "XnorPopcountMatMul" for each in d.nodes))
    name = d.choose((*INPUT_DATATYPES, *_WIDE_DATATYPES, None, None))
    d.put(replace(x, datatype=named_datatype(name) if name else None))


@variation("datatypes", weight=3)
def wide_operand(d: Draft, node: FrozenNode) -> None:
    """An input of a wide datatype, as an accumulator has, where the node read an activation."""
    d.require(has(node, Trait.LEVELS | Trait.PRODUCT | Trait.ARITHMETIC) and not is_hardware(node))
    d.require(all(kind(each) != "XnorPopcountMatMul" for each in d.nodes))
    x = d[node.inputs[0]]
    d.require(x.name in computed(d.graph) and x.dtype == "float32")
    d.cut(node, 0, replace(x, datatype=named_datatype(d.choose(_WIDE_DATATYPES))))


@variation("broadcasting", weight=6)
def other_input_shape(d: Draft, node: FrozenNode) -> None:
    """An axis of another length, or of length 1: a row, one channel, or a broadcast at a join."""
    fed = [name for name, found in d.graph.fed_inputs if len(found.static_shape or ()) > 1]
    x = d[d.one_of([name for name in fed if name in node.inputs] or fed)]
    d.put(_resized(d, x))


@variation("broadcasting", weight=6)
def other_operand_shape(d: Draft, node: FrozenNode) -> None:
    """The same at the node itself, since what comes before it may fix the shape, as a pool does."""
    d.require(node.inputs and node.inputs[0] in d.graph.producers and not is_hardware(node))
    x = d[node.inputs[0]]
    d.require(x.name in computed(d.graph) and x.is_static and x.rank > 1 and is_float(x.dtype))
    d.cut(node, 0, _resized(d, x))


def _resized(d: Draft, x: Tensor) -> Tensor:
    axis = d.integer(1, x.rank - 1)
    sizes = (1, 1, x.dims[axis] + 1, x.dims[axis] + 2, x.dims[1], x.dims[-1])
    size = d.choose([each for each in sizes if each != x.dims[axis]])
    return replace(x, shape=(*x.dims[:axis], size, *x.dims[axis + 1 :]))


@variation("broadcasting", weight=4)
def narrow_branch(d: Draft, node: FrozenNode) -> None:
    """A join that broadcasts one of its branches, which starts at an input of its own."""
    d.require(has(node, Trait.ARITHMETIC) and kind(node) != "Div")
    d.require(d.graph.constants.keys().isdisjoint(node.inputs))
    place, fed = d.choose((0, 0, 1)), dict(d.graph.fed_inputs)
    while has(source := d.graph.producers.get(node.inputs[place]), Trait.ELEMENTWISE):
        assert source is not None
        node, place = source, 0
    x = d[node.inputs[place]]
    d.require(x.value is None and x.is_static and not is_hardware(node))
    d.require(x.name in fed or len(d.readers(x.name)) > 1)
    axes = d.choose((range(1, x.rank), range(2, x.rank), (x.rank - 1,), (1,)))
    shape = tuple(1 if axis in axes else dim for axis, dim in enumerate(x.dims))
    d.require(shape != x.dims)
    d.rewire(node, place, d.input(replace(x, shape=shape)))
