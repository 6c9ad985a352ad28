"""Which graphs may be made, and the recipe of one of them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from leeboard.graph.frozen import FrozenModel, FrozenNode
from leeboard.search.generate.vocabulary import Vocabulary
from leeboard.support.errors import LeeboardError

Dialect = Literal["onnx", "qonnx", "hardware"]
DIALECTS: tuple[Dialect, ...] = ("onnx", "qonnx", "hardware")

FLOATS = ("float32", "float16", "float64")
SIGNED = (*FLOATS, "int64", "int32")
NUMBERS = (*SIGNED, "uint8", "int8")
DTYPES = (*NUMBERS, "bool")
RANKS = (2, 4, 3, 1, 5, 0)
USUAL_OPSETS = (13, 13, 17, 14)

# What a graph may have, and the share of graphs that may have it. Each graph gets only some
# traits, since one with all of them would rarely match a pass's pattern.
TRAITS = {
    "forks": 0.5,
    "repeated-inputs": 0.3,
    "shared-constants": 0.4,
    "inner-outputs": 0.25,
    "broadcasting": 0.7,
    "omitted-defaults": 0.5,
    "dynamic-dims": 0.15,
    "subgraphs": 0.15,
    "datatypes": 0.35,
    "layouts": 0.15,
    "dead-nodes": 0.12,
    "constant-nodes": 0.15,
    "undeclared-shapes": 0.06,
    "unnamed-nodes": 0.06,
    "initializer-inputs": 0.05,
    "other-opsets": 0.1,
    "old-domains": 0.08,
    "unmatched-widths": 0.3,
    "batches": 1.0,
    "odd-ranks": 1.0,
    # A constant as the first operand, or one that has more elements than the data.
    "odd-operands": 1.0,
}
# What exporters leave, and a flow's first passes remove.
UNTIDY = frozenset({"undeclared-shapes", "unnamed-nodes", "initializer-inputs", "other-opsets"})


class NoGraphError(LeeboardError):
    def __init__(
        self,
        cause: str = "no graph can be made of the ops, types and ranks that were asked for",
        remedy: str = "allow more",
    ) -> None:
        super().__init__(cause, remedy)


@dataclass(frozen=True)
class Maker:
    """A way to add a node of `op_type`, whose first operand has one of `dtypes` and of `ranks`.

    `make` takes a `Builder` and the op type.
    `name` differs from `op_type` where an op has several makers.
    """

    name: str
    op_type: str
    make: Callable[[Any, str], object]
    dialect: Dialect = "onnx"
    dtypes: tuple[str, ...] = DTYPES
    ranks: tuple[int, ...] = RANKS
    weight: float = 1.0


@dataclass(frozen=True)
class Space:
    """The graphs that may be made. `favoured` holds words, tuples and numbers to prefer, and
    `names` the names that some tensor should have. With `is_flow`, graphs are for a pass in a
    qonnx or FINN flow, and are annotated as such a flow does it.
    """

    dialects: tuple[Dialect, ...] = DIALECTS
    ops: frozenset[str] | None = None
    dtypes: tuple[str, ...] = DTYPES
    ranks: tuple[int, ...] = RANKS
    traits: frozenset[str] = frozenset(TRAITS)
    max_nodes: int = 16
    extra: tuple[Maker, ...] = ()
    favoured: frozenset[Hashable] = frozenset()
    names: tuple[str, ...] = ()
    is_flow: bool = False
    vocabulary: Vocabulary = field(default_factory=Vocabulary, compare=False)

    @cached_property
    def numbers(self) -> tuple[float, ...]:
        return tuple(sorted(each for each in self.favoured if isinstance(each, float)))


class Step(NamedTuple):
    maker: Maker
    tape: bytes


@dataclass(frozen=True)
class Variation:
    """A way to change a graph at one node. `vary` takes a `Draft` and that node.

    It is for spaces that have its `traits`, and for nodes that have its `attribute`, if any.
    """

    name: str
    vary: Callable[[Any, FrozenNode], None]
    traits: tuple[str, ...] = ()
    weight: float = 1.0
    attribute: str | None = None


class Edit(NamedTuple):
    """A variation at the node that makes the tensor `site`."""

    variation: Variation
    site: str
    tape: bytes


@dataclass(frozen=True)
class Recipe:
    """The steps that make a graph, or else a given one to `start` from, and then its edits.

    Inputs prefer `dtype`; `tape` has the choices of no step.
    """

    steps: tuple[Step, ...]
    dtype: str = "float32"
    traits: frozenset[str] = frozenset()
    tape: bytes = b""
    edits: tuple[Edit, ...] = ()
    start: FrozenModel | None = None

    @property
    def all_traits(self) -> frozenset[str]:
        return self.traits.union(*(edit.variation.traits for edit in self.edits))

    def without(self, traits: frozenset[str]) -> "Recipe":
        edits = tuple(each for each in self.edits if traits.isdisjoint(each.variation.traits))
        return replace(self, traits=self.traits - traits, edits=edits)
