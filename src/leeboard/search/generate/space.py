"""Which graphs may be made, and the recipe of one of them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from leeboard.support.errors import LeeboardError

Dialect = Literal["onnx", "qonnx", "hardware"]
DIALECTS: tuple[Dialect, ...] = ("onnx", "qonnx", "hardware")

FLOATS = ("float32", "float16", "float64")
SIGNED = (*FLOATS, "int64", "int32")
NUMBERS = (*SIGNED, "uint8", "int8")
DTYPES = (*NUMBERS, "bool")
RANKS = (2, 4, 3, 1, 5, 0)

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
    `names` the names that some tensor should have.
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


class Step(NamedTuple):
    maker: Maker
    tape: bytes


@dataclass(frozen=True)
class Recipe:
    """The steps that make a graph. Inputs prefer `dtype`; `tape` has the choices of no step."""

    steps: tuple[Step, ...]
    dtype: str = "float32"
    traits: frozenset[str] = frozenset()
    tape: bytes = b""
