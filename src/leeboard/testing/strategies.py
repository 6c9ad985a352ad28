"""Hypothesis strategies for `ModelProto`s that are valid and runnable by construction.

    @given(strategies.onnx_models(ops=["Add", "Mul"], dtypes=["int64"]))
    def test_my_pass(model): ...

They shrink toward one float32 node with small dims. Given to `check_pass`, they narrow its
search, which still steers within them.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar

import hypothesis
import onnx
from hypothesis import strategies as st

from leeboard.graph.frozen import TensorType
from leeboard.graph.to_proto import model_proto
from leeboard.search.generate.assemble import build
from leeboard.search.generate.builder import Builder
from leeboard.search.generate.catalog import idioms_of, known_makers, makers_of
from leeboard.search.generate.makers.schema import maker_from_schema
from leeboard.search.generate.makers.structure import ECHO
from leeboard.search.generate.space import (
    DIALECTS,
    DTYPES,
    RANKS,
    TRAITS,
    Dialect,
    Maker,
    NoGraphError,
    Recipe,
    Space,
    Step,
)
from leeboard.search.generate.tape import TAPE_LENGTH
from leeboard.support.errors import LeeboardError, suggest

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = [
    "Builder",
    "TensorType",
    "hardware_models",
    "models",
    "onnx_models",
    "op",
    "qonnx_models",
]

T = TypeVar("T")
Models = st.SearchStrategy[onnx.ModelProto]
_TAPES = st.binary(min_size=TAPE_LENGTH, max_size=TAPE_LENGTH)


class Narrowing(TypedDict, total=False):
    ops: Iterable[str]
    dtypes: Iterable[str]
    ranks: Iterable[int]
    without: Iterable[str]
    max_nodes: int
    extra: Iterable[Maker]


def models(**narrowing: "Unpack[Narrowing]") -> Models:
    """Models of every kind. Each strategy here takes the same keywords, all optional:

    - `ops`: the only op types to use.
    - `dtypes`, `ranks`: those of the graph's inputs, such as `"int64"` and `4`.
    - `without`: traits to leave out, such as `"subgraphs"` or `"dynamic-dims"`.
    - `max_nodes`: the most nodes in the main graph.
    - `extra`: ops of your own, made with `op`.
    """
    return _strategy(_space(DIALECTS, narrowing))


def onnx_models(**narrowing: "Unpack[Narrowing]") -> Models:
    """Standard ops only."""
    return _strategy(_space(("onnx",), narrowing))


def qonnx_models(**narrowing: "Unpack[Narrowing]") -> Models:
    """Quantisers, thresholds and Im2Col among standard ops."""
    return _strategy(_space(("qonnx",), narrowing))


def hardware_models(**narrowing: "Unpack[Narrowing]") -> Models:
    """FINN's hardware layers, joined by streams."""
    return _strategy(_space(("hardware",), narrowing))


def op(
    op_type: str, *, dtypes: Iterable[str] = ("float32",), ranks: Iterable[int] = RANKS
) -> Callable[[Callable[[Builder], object]], Maker]:
    """Decorate a function that adds a node of your own op; pass the result in `extra`.

    `dtypes` and `ranks` are those that `Builder.operand` will give it.
    """
    kept = _checked("dtype", dtypes, DTYPES), _checked("rank", ranks, RANKS)
    return lambda make: Maker(op_type, op_type, lambda g, _: make(g), "onnx", *kept, weight=8)


def space_of(strategy: object) -> Space | None:
    """What one of our strategies draws from; None for any other, and after `map` or `filter`."""
    if not isinstance(strategy, st.SearchStrategy):
        raise LeeboardError(
            f"expected a Hypothesis strategy, but got {type(strategy).__name__}",
            "call one, as in strategies.onnx_models(); give models as models=[...]",
        )
    return vars(strategy).get("leeboard_space")


def draw_models(strategy: Any, count: int, seed: int) -> list[object]:
    """Up to `count` examples of any strategy; the same ones for the same seed."""
    drawn: list[object] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=max(count, 1),
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
    )
    @hypothesis.given(strategy)
    def collect(model: object) -> None:
        drawn.append(model)

    collect()
    return drawn[:count]


def _space(dialects: tuple[Dialect, ...], narrowing: Narrowing) -> Space:
    _checked("keyword", narrowing, list(Narrowing.__annotations__))
    extra = list(narrowing.get("extra", ()))
    known = sorted({each.op_type for each in known_makers().values()})
    ops = None
    if "ops" in narrowing:
        ops = frozenset([*_listed(narrowing["ops"]), *(each.op_type for each in extra)])
        for name in sorted(ops - {*known, *(each.op_type for each in extra)}):
            if (found := maker_from_schema(name)) is None:
                raise LeeboardError(
                    f"no {name} node can be generated",
                    f"add it with strategies.op; or {suggest(name, known)}",
                )
            extra.append(found)
    return Space(
        dialects=dialects,
        ops=ops,
        dtypes=_checked("dtype", narrowing.get("dtypes", DTYPES), DTYPES),
        ranks=_checked("rank", narrowing.get("ranks", RANKS), RANKS),
        traits=frozenset(TRAITS) - {*_checked("trait", narrowing.get("without", ()), list(TRAITS))},
        max_nodes=narrowing.get("max_nodes", Space.max_nodes),
        extra=tuple(extra),
    )


def _strategy(space: Space) -> Models:
    pools = [pool for dialect in space.dialects if (pool := makers_of(space, dialect))]
    if not pools or space.max_nodes < 1:
        raise NoGraphError
    traits = [
        st.integers(0, 99).map(lambda n, name=name: {name} if n >= 100 - 100 * TRAITS[name] else ())  # type: ignore[misc]
        for name in sorted(space.traits)
    ]
    recipes = st.builds(
        Recipe,
        st.one_of([_steps(pool) for pool in pools]),
        st.sampled_from(space.dtypes[:1] * 4 + space.dtypes),
        st.tuples(*traits).map(lambda drawn: frozenset().union(*drawn)),
        _TAPES,
    )
    built = recipes.map(lambda recipe: build(space, recipe)).filter(bool)
    strategy = built.map(lambda each: model_proto(each.model))  # type: ignore[union-attr]
    vars(strategy)["leeboard_space"] = space
    return strategy


def _steps(pool: list[Maker]) -> st.SearchStrategy[tuple[Step, ...]]:
    def run_of(makers: Sequence[Maker]) -> st.SearchStrategy[tuple[Step, ...]]:
        return st.tuples(*(st.builds(Step, st.just(each), _TAPES) for each in makers))

    # Sampling shrinks toward the front, where the plainest op goes.
    ordered = sorted(pool, key=lambda each: (each.op_type != "Relu", -each.weight))
    singles = [(each,) for each in ordered for _ in range(max(round(2 * each.weight), 1))]
    chains = [(each, each) for each in ordered if each.weight >= 2]
    echoes = [(each, ECHO) for each in ordered if each.weight >= 2]
    runs = st.sampled_from([*singles, *chains, *echoes, *idioms_of(pool)]).flatmap(run_of)
    return st.lists(runs, min_size=1, max_size=5).map(lambda drawn: sum(drawn, ()))


def _listed(given: Iterable[T]) -> list[T]:
    return [given] if isinstance(given, str) else list(given)  # type: ignore[list-item]


def _checked(what: str, given: Iterable[T], known: Sequence[T]) -> tuple[T, ...]:
    """Those of `known` that were given, in its order."""
    items = _listed(given)
    for item in items:
        if item not in known:
            raise LeeboardError(f"{item!r} is no {what} here", suggest(str(item), map(str, known)))
    return tuple(each for each in known if each in items)
