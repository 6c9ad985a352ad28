"""The frozen form of a model: plain records that hold what the file says, flaws included.

The checker, the executor and the code generators read this form. It is cheap to make, shares
constants with the model it came from, and can hold a graph that no library would load.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from leeboard.graph.constant import Constant

Dim = int | str | None
Shape = tuple[Dim, ...]


class TensorType(NamedTuple):
    """A container type and shape; None is unknown.

    `other` holds the serialised `TypeProto` of a sequence, map, optional or sparse value.
    """

    dtype: str | None = None
    shape: Shape | None = None
    other: bytes | None = None

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        if self.shape is None:
            return None
        dims = tuple(dim for dim in self.shape if isinstance(dim, int))
        return dims if len(dims) == len(self.shape) else None

    @property
    def size(self) -> int | None:
        return None if self.static_shape is None else math.prod(self.static_shape)

    def __str__(self) -> str:
        return f"{self.dtype or '?'}{format_shape(self.shape)}"


UNKNOWN = TensorType()


def format_shape(shape: Shape | None) -> str:
    if shape is None:
        return "[...]"
    return "[" + ", ".join("?" if dim is None else str(dim) for dim in shape) + "]"


class Declaration(NamedTuple):
    """One entry of a graph's inputs, outputs or `value_info`."""

    name: str
    type: TensorType


class RawAttribute(NamedTuple):
    """A serialised `AttributeProto` of a kind that has no plainer form."""

    serialised: bytes


class EmptyList(tuple[Any, ...]):
    """An empty list attribute, which remembers its ONNX attribute type."""

    kind: int


class FrozenNode(NamedTuple):
    """Attribute values are numbers, strings, `Constant`s, `FrozenGraph`s, or tuples of them.

    An omitted input or output is the empty string, and so is the standard domain.
    """

    op_type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: Mapping[str, Any]
    domain: str = ""
    name: str = ""
    overload: str = ""

    @property
    def label(self) -> str:
        """What to call the node in a message; many exporters leave nodes unnamed."""
        return self.name or f"{self.op_type}({', '.join(self.outputs[:1])})"

    @property
    def subgraphs(self) -> list["FrozenGraph"]:
        graphs: list[FrozenGraph] = []
        for value in self.attrs.values():
            if type(value) is FrozenGraph:
                graphs.append(value)
            elif type(value) is tuple and value and type(value[0]) is FrozenGraph:
                graphs.extend(value)
        return graphs

    @property
    def reads(self) -> tuple[str, ...]:
        """Every tensor that the node needs: its inputs, and what its subgraphs read outside."""
        if not self.attrs or not (graphs := self.subgraphs):
            return tuple(filter(None, self.inputs))
        outer = [name for graph in graphs for name in graph.outer_reads]
        return tuple(name for name in (*self.inputs, *outer) if name)


@dataclass(frozen=True)
class FrozenGraph:
    """`annotations` maps a tensor to its QONNX annotations, as `graph.annotations` reads them."""

    nodes: tuple[FrozenNode, ...]
    inputs: tuple[Declaration, ...]
    outputs: tuple[Declaration, ...]
    value_info: tuple[Declaration, ...] = ()
    initializers: tuple[tuple[str, Constant], ...] = ()
    annotations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    name: str = "graph"

    @cached_property
    def constants(self) -> Mapping[str, Constant]:
        return dict(self.initializers)

    @cached_property
    def fed_inputs(self) -> tuple[Declaration, ...]:
        """The inputs that a caller feeds: old exporters list initializers as inputs too."""
        return tuple(entry for entry in self.inputs if entry.name not in self.constants)

    @cached_property
    def declared(self) -> Mapping[str, TensorType]:
        """Each tensor's declared type. Where declarations repeat, the interface's wins."""
        types = {name: TensorType(value.dtype, value.shape) for name, value in self.initializers}
        for name, declared in (*self.value_info, *self.outputs, *self.inputs):
            if declared != UNKNOWN:
                types[name] = declared
        return types

    @cached_property
    def producers(self) -> Mapping[str, FrozenNode]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    @cached_property
    def consumers(self) -> Mapping[str, list[FrozenNode]]:
        """The readers of each tensor that has any; a node that reads twice is listed twice."""
        readers: dict[str, list[FrozenNode]] = {}
        for node in self.nodes:
            for name in node.reads:
                readers.setdefault(name, []).append(node)
        return readers

    @cached_property
    def defined(self) -> frozenset[str]:
        return frozenset((*self.producers, *self.constants, *(name for name, _ in self.inputs)))

    @cached_property
    def outer_reads(self) -> tuple[str, ...]:
        """Names that the graph reads and does not define."""
        wanted = dict.fromkeys((*self.consumers, *(name for name, _ in self.outputs)))
        return tuple(name for name in wanted if name not in self.defined)

    def walk(self) -> Iterator["FrozenGraph"]:
        """This graph and every graph nested in it, outermost first."""
        pending = [self]
        for graph in pending:
            yield graph
            pending.extend(inner for node in graph.nodes for inner in node.subgraphs)


@dataclass(frozen=True)
class FrozenFunction:
    """A local function. `defaults` holds the attributes that have a default value."""

    name: str
    domain: str
    overload: str
    body: FrozenGraph
    opsets: Mapping[str, int]
    attributes: tuple[str, ...]
    defaults: Mapping[str, Any]


@dataclass(frozen=True)
class FrozenModel:
    graph: FrozenGraph
    opsets: Mapping[str, int]
    ir_version: int = 8
    functions: tuple[FrozenFunction, ...] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
