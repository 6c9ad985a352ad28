"""The graph that makers add to. Every choice is read from the tape of the present step."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import onnx

from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import named_datatype
from leeboard.graph.dtypes import Array, dtype_of, is_float
from leeboard.graph.frozen import FrozenNode, Shape, TensorType
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.infer import infer_node
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.search.generate.space import USUAL_OPSETS, Maker, Recipe, Space
from leeboard.search.generate.tape import Tape, UnfitError
from leeboard.search.generate.tensor import (
    BATCH,
    NCHW,
    Tensor,
    constant_datatype,
    derive_datatype,
    derive_layout,
)
from leeboard.search.generate.values import Sign, draw_values

T = TypeVar("T")

SIZES = (2, 3, 1, 4, 2, 3, 5, 4, 6, 7)
INPUT_DATATYPES = ("INT4", "UINT4", "BIPOLAR", "INT2", "UINT8", "INT8", "BINARY", "TERNARY")
_LARGEST_TENSOR = 4096


class Builder(Tape):
    """What a maker works with: `operand`, `parameter`, `constant`, `node`, and a tape's choices."""

    def __init__(self, space: Space, recipe: Recipe) -> None:
        super().__init__(space.favoured)
        self.space, self.recipe = space, recipe
        self.traits = recipe.traits & space.traits
        self.tensors: list[Tensor] = []
        self.nodes: list[FrozenNode] = []
        self._reads: list[tuple[str, ...]] = []
        self._makers: Sequence[Maker] = ()
        self.load(recipe.tape)
        usual, other = self.choose(USUAL_OPSETS), self.choose((11, 18, 11, 19))
        self.opset = other if "other-opsets" in self.traits else usual
        self.opset = max(
            self.opset, *(_first_opset(step.maker.op_type) for step in recipe.steps), 0
        )
        self.specialised = self.chance(0.5)

    @property
    def maker(self) -> Maker:
        """That of the present step."""
        return self._makers[0]

    def run(self, index: int) -> None:
        """Carry out one step of the recipe, or leave the graph as it was."""
        self._makers = [step.maker for step in self.recipe.steps[index:]]
        maker, tape = self.recipe.steps[index]
        tensors, nodes = len(self.tensors), len(self.nodes)
        self.load(tape)
        try:
            maker.make(self, maker.op_type)
        except UnfitError:
            del self.tensors[tensors:], self.nodes[nodes:], self._reads[nodes:]

    # Choosing

    def may(self, trait: str, probability: float) -> bool:
        # The choice is read either way, so that dropping a trait changes nothing else.
        return self.chance(probability) and trait in self.traits

    def allows(self, op_type: str) -> bool:
        return self.space.ops is None or op_type in self.space.ops

    def axis(self, tensor: Tensor, *, static: bool = False) -> int:
        """An axis, counted from either end; most often -1, as in real graphs."""
        axes = [n for n, dim in enumerate(tensor.shape) if isinstance(dim, int) or not static]
        axis = self.one_of(axes[-1:] * (len(axes) // 2) + axes[::-1])
        from_end = self.chance(0.7 if axis == tensor.rank - 1 else 0.3)
        return axis - tensor.rank if from_end else axis

    def spelt(self, **attrs: tuple[Any, Any]) -> dict[str, Any]:
        """From `name=(value, default)`. In some graphs, default values are left out."""
        written = not self.may("omitted-defaults", 0.8)
        return {name: value for name, (value, usual) in attrs.items() if written or value != usual}

    def is_read(self, tensor: Tensor) -> bool:
        return any(tensor.name in reads for reads in self._reads)

    def producer(self, tensor: Tensor) -> FrozenNode | None:
        return next((node for node in self.nodes if tensor.name in node.outputs), None)

    def named(self, name: str) -> Tensor:
        return next(tensor for tensor in self.tensors if tensor.name == name)

    # Operands

    def operand(self, fits: Callable[[Tensor], object] = lambda _: True) -> Tensor:
        """A tensor of a type and rank that the maker takes: mostly the latest, or a new input."""
        maker = self.maker
        found = [
            tensor
            for tensor in reversed(self.tensors)
            if tensor.data
            and tensor.dtype in maker.dtypes
            and tensor.rank in maker.ranks
            and tensor.shape[1:] == tensor.dims[1:]
            and None not in tensor.shape
            and fits(tensor)
        ]
        unread = [tensor for tensor in found if not self.is_read(tensor)]
        fork, place = self.may("forks", 0.35), self.integer(0, 255)
        if found and (fork or (not unread and "forks" in self.traits)):
            forks = [tensor for tensor in found if tensor not in unread] or found
            return forks[place**2 * len(forks) >> 16]
        if unread:
            return unread[0]
        fresh = self._fresh_operand()
        self.require(fits(fresh))
        return fresh

    def peer(self, like: Tensor) -> Tensor:
        """A tensor of the same type and shape: an earlier one, `like` itself, or a new input."""
        repeat, earlier, place = self.may("repeated-inputs", 0.5), self.chance(0.8), self.byte()
        peers = [
            tensor
            for tensor in self.tensors
            if tensor.data and tensor is not like and tensor.type == like.type
            if "forks" in self.traits or not self.is_read(tensor)
        ]
        if repeat:
            return like
        if peers and earlier:
            return peers[place % len(peers)]
        return self.input(like.dtype, like.shape)

    def input(self, dtype: str, shape: Shape) -> Tensor:
        """A new graph input."""
        self.require(dtype in self.space.dtypes)
        tensor = self._add(Tensor(self._name("x"), dtype, shape))
        name, annotated = self.choose(INPUT_DATATYPES), not self.chance(0.15)
        if annotated and is_float(dtype) and "datatypes" in self.traits:
            tensor.datatype = named_datatype(name)
        tensor.layout = {4: NCHW, 2: ("N", "C")}.get(len(shape))
        return tensor

    def parameter(
        self, shape: Sequence[int], dtype: str, *, sign: Sign = "any", weights: bool = False
    ) -> Tensor:
        """A constant whose values are drawn. It may be one that another node reads already."""
        shape = tuple(shape)
        # A node has an integer result only if all its operands are whole, so most are.
        whole = self.may("datatypes", 0.85)
        array = draw_values(
            self, shape, dtype, sign=sign, whole=whole, weights=weights, numbers=self.space.numbers
        )
        if self.may("shared-constants", 0.6):
            for earlier in self.tensors:
                old = earlier.value
                if old is None or (old.size, earlier.dtype) != (array.size, dtype):
                    continue
                if sign == "any" or (old > 0 if sign == "positive" else old != 0).all():
                    array = old.reshape(shape)
        return self.constant(array)

    def scalar(self, dtype: str) -> Tensor:
        """A number that an op takes as an operand: a constant, an input, or a node's result."""
        source = self.choose(("constant", "constant", "constant", "node", "node", "input"))
        value = self.input(dtype, ()) if source == "input" else self.parameter((), dtype)
        if source == "node" and self.allows("Abs"):
            value = self.apply("Abs", value)
        value.data = False
        return value

    def constant(self, array: Array, *, data: bool = False) -> Tensor:
        """An initializer or, in some graphs, a Constant node."""
        share, from_node = self.may("shared-constants", 0.8), self.may("constant-nodes", 0.5)
        for earlier in self.tensors if share else ():
            old = earlier.value
            if old is not None and old.dtype == array.dtype and np.array_equal(old, array):
                return earlier
        tensor = self.initializer(array)
        tensor.data = data
        if from_node and self.allows("Constant"):
            self._append(FrozenNode("Constant", (), (tensor.name,), {"value": Constant(array)}))
        return tensor

    def initializer(self, array: Array) -> Tensor:
        """A constant that is always new, and always an initializer."""
        tensor = self._add(Tensor(self._name("c"), dtype_of(array), array.shape, array, False))
        if "datatypes" in self.traits:
            tensor.datatype = constant_datatype(array)
        return tensor

    def ints(self, values: Sequence[int]) -> Tensor:
        return self.constant(np.array(values, dtype=np.int64))

    def broadcast_shape(self, tensor: Tensor, *, widen: bool = False) -> tuple[int, ...]:
        """A shape that broadcasts to the tensor's; with `widen`, at times one that outgrows it."""
        dims, rank = tensor.dims, tensor.rank
        widen = widen and "odd-operands" in self.traits
        kinds = ("scalar", "one", "channel", "channel", "last", "full", "mask", "ones", "axis")
        kind = self.choose((*kinds, "wider", "deeper", "wider") if widen else kinds)
        mask, trim, size = self.byte(), self.chance(0.4), self.choose(SIZES)
        if "broadcasting" not in self.traits:
            return dims if kind in ("full", "last", "mask") else ()
        if kind in ("scalar", "one", "ones"):
            return {"scalar": (), "one": (1,) if rank or widen else (), "ones": (1,) * rank}[kind]
        if kind == "wider" and 1 in tensor.shape:
            return tuple(size if dim == 1 else 1 for dim in tensor.shape)
        if kind in ("wider", "deeper"):
            return (size if mask % 2 else 1, *(1,) * rank) if rank < 5 else dims
        one = {"channel": min(1, rank - 1), "last": rank - 1, "axis": mask % max(rank, 1)}.get(kind)
        kept = 255 if kind == "full" else mask if one is None else 1 << max(one, 0)
        shape = tuple(dim if kept >> axis & 1 else 1 for axis, dim in enumerate(dims))
        while (trim or kind == "last") and shape[:1] == (1,) and len(shape) > 1:
            shape = shape[1:]
        return shape

    # Nodes

    def node(
        self,
        op_type: str,
        inputs: Sequence[Tensor | None],
        attrs: Mapping[str, Any] | None = None,
        *,
        domain: str = "",
        outputs: int | Sequence[TensorType] = 1,
    ) -> list[Tensor]:
        """Add a node. Give the types of its `outputs` if Leeboard cannot derive them."""
        given = [tensor for tensor in inputs if tensor is not None]
        count = outputs if isinstance(outputs, int) else len(outputs)
        node = FrozenNode(
            op_type,
            tuple(tensor.name if tensor else "" for tensor in inputs),
            tuple(f"t{len(self.nodes)}" + (f"_{n}" if n else "") for n in range(count)),
            {key: _as_stored(value) for key, value in (attrs or {}).items()},
            domain,
        )
        types = self._infer(node, given) if isinstance(outputs, int) else outputs
        made = []
        for name, (dtype, shape, _) in zip(node.outputs, types):
            if dtype is None or shape is None:
                raise UnfitError
            made.append(self._add(Tensor(name, dtype, shape)))
        datatype = derive_datatype(node, given, made[0].dtype, wide=self.space.is_flow)
        for tensor in made if op_type == "Split" else made[:1]:
            tensor.datatype, tensor.layout = datatype, derive_layout(node, given, tensor.rank)
        self._append(node)
        # The first output is the one that the next step should find.
        self.tensors[-count:] = made[::-1]
        return made

    def apply(self, op_type: str, *inputs: Tensor | None, **attrs: Any) -> Tensor:
        """The output of a new standard node."""
        return self.node(op_type, inputs, attrs)[0]

    def expect_layout(self, tensor: Tensor, layout: tuple[str, ...]) -> None:
        """Take a tensor to have this layout, if no node has yet said otherwise."""
        if tensor.rank == len(layout) and not self.nodes:
            tensor.layout = layout

    def _infer(self, node: FrozenNode, inputs: Sequence[Tensor]) -> list[TensorType]:
        types = {tensor.name: tensor.type for tensor in inputs}
        constants = {t.name: Constant(t.value) for t in inputs if t.value is not None}
        try:
            return infer_node(node, types, constants, {node.domain: 1, "": self.opset})
        except (InvalidNodeError, UnsupportedOpError) as error:
            raise UnfitError from error

    def _append(self, node: FrozenNode) -> None:
        self.require(self.allows(node.op_type) and len(self.nodes) < self.space.max_nodes)
        vocabulary, version = self.space.vocabulary, opset_of(node)
        spelt = vocabulary.spelt(node, version, specialised=self.specialised)
        if spelt is None:
            raise UnfitError
        self.nodes.append(spelt)
        self._reads.append(node.reads)

    def _add(self, tensor: Tensor) -> Tensor:
        self.require(tensor.size <= _LARGEST_TENSOR and min(tensor.dims, default=1) > 0)
        self.tensors.append(tensor)
        return tensor

    def _name(self, stem: str) -> str:
        count = sum(tensor.name.startswith(stem) for tensor in self.tensors)
        return f"{stem}{count or ''}"

    def _fresh_operand(self) -> Tensor:
        """An input that also suits as many of the steps to come as it can, so that they chain."""
        dtypes, ranks = list(self.space.dtypes), list(self.space.ranks)
        if "odd-ranks" not in self.traits:
            ranks = [rank for rank in ranks if 2 <= rank <= 4] or ranks
        for index, maker in enumerate(self._makers):
            fitting = [dtype for dtype in dtypes if dtype in maker.dtypes]
            # A later step yields to the recipe's type, or rare types would hardly be seen.
            if index == 0 or (index == 1 and fitting and self.recipe.dtype == "float32"):
                dtypes = fitting
            ranks = [rank for rank in ranks if rank in maker.ranks] or (ranks if index else [])
        self.require(dtypes and ranks)
        # Where the op lacks the recipe's wide type, another unusual one is the next best.
        spare = "float16" if self.recipe.dtype in ("float64", "int64") else dtypes[0]
        dtype = next(each for each in (self.recipe.dtype, spare, *dtypes) if each in dtypes)
        usual = [rank for rank in ranks for _ in range({2: 5, 4: 6, 3: 4, 1: 2}.get(rank, 1))]
        rank, cube, batched = self.choose(usual), self.chance(0.25), self.may("batches", 0.4)
        dims = [self.choose(SIZES) for _ in range(5)]
        dims = (dims[:1] * 5 if cube else dims)[:rank]
        if rank > 1 and (not batched or math.prod(dims) > 300):
            dims[0] = 1
        constant, dynamic = self.may("odd-operands", 0.06), self.may("dynamic-dims", 0.9)
        if constant:
            return self.constant(draw_values(self, tuple(dims), dtype, weights=True), data=True)
        return self.input(dtype, (BATCH, *dims[1:]) if dynamic and rank > 1 else tuple(dims))


def opset_of(node: FrozenNode) -> int:
    """The version of a custom domain that a node needs. The newer Trunc has one more operand."""
    return 1 + (node.domain == QONNX_DOMAIN and node.op_type == "Trunc" and len(node.inputs) > 5)


@functools.cache
def _first_opset(op_type: str) -> int:
    """The opset that brought a standard op, if that is after 13 and onnxruntime has it; else 0."""
    versions = (n for n in range(13, 21) if onnx.defs.has(op_type) and _is_in(op_type, n))
    return first if (first := next(versions, 0)) > 13 else 0


def _is_in(op_type: str, opset: int) -> bool:
    try:
        return bool(onnx.defs.get_schema(op_type, opset))
    except onnx.defs.SchemaError:
        return False


def _as_stored(value: Any) -> Any:
    """An attribute as a file holds it."""
    if isinstance(value, list | tuple):
        return tuple(map(_as_stored, value))
    return float(np.float32(value)) if isinstance(value, float) else value
