"""Looking for an input of the whole network on which the graphs' outputs differ.

A network with few inputs is run on all of them, and that is a proof if none differs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice

import numpy as np

from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.samples import Feed
from leeboard.invariants.change import Change
from leeboard.invariants.proof.blocks import Block, Input, Mapped, Scaled
from leeboard.invariants.proof.evaluation import Variables, evaluate, needed, work_of
from leeboard.invariants.proof.functions import Mode
from leeboard.invariants.proof.layers import DisputedLayer
from leeboard.invariants.proof.numbering import Numbering
from leeboard.invariants.proof.numbers import Side, tolerances
from leeboard.invariants.values.inputs import NoInputsError, generate_feeds
from leeboard.invariants.values.trial import try_change

# Limits on the inputs that are enumerated, on those that are drawn, and on the work of either.
_MOST_ENUMERATED, _MOST_DRAWN, _WORK = 2**20, 4096, 2**32
_ELEMENTS_AT_ONCE = 2**22
_MOST_AIMED, _MOST_RUNS = 256, 6


@dataclass(frozen=True)
class NetworkSearch:
    """How many inputs were tried; and one that differs, with what it shows, if one was found."""

    tried: int
    feed: Feed | None = None
    shows: str = ""
    # Whether they were all the inputs that there are, and none differed.
    is_proof: bool = False


def search_by_execution(change: Change) -> NetworkSearch:
    """On the samples of `check --execute`."""
    tried = 0
    try:
        for tried, feed in enumerate(change.feeds or generate_feeds(change.before), 1):
            if shows := _difference(change, feed):
                return NetworkSearch(tried, feed, shows)
    except NoInputsError:
        pass
    return NetworkSearch(tried)


def search_network(
    change: Change,
    numbering: Numbering,
    outputs: Sequence[tuple[Array, Array]],
    layer: DisputedLayer,
) -> NetworkSearch:
    """`outputs` pairs the elements of the graphs' outputs. `layer` is the first in dispute."""
    sides = numbering.before, numbering.after
    starts = _first_cuts(numbering)
    given = [block for _, block in starts]
    plans = [needed(side.form, numbering.outputs, given) for side in sides]
    if plans[0] is None or plans[1] is None or not starts:
        return search_by_execution(change)
    variables, work = Variables(starts), 1 + work_of([*plans[0], *plans[1]])
    total = np.inf if variables.is_real.any() else np.exp2(np.log2(variables.counts + 1).sum())
    size = max(_ELEMENTS_AT_ONCE // max(side.form.size for side in sides), 1)
    if is_whole := total <= min(_MOST_ENUMERATED, 4 * _WORK / work):
        batches = _enumerated(variables, size)
    else:
        batches = _drawn(variables, layer, size, int(np.clip(_WORK / work, 2, _MOST_DRAWN)))
    ids = [np.concatenate([each[at].ravel() for each in outputs]) for at in (0, 1)]
    relative, slack = tolerances(sides[0].facts(ids[0]), sides[1].facts(ids[1]))
    tried = runs = 0
    for points in batches:
        old, new = (
            evaluate(side.form, plan or (), variables.given(side, points))[:, each]
            for side, plan, each in zip(sides, plans, ids)
        )
        tried += len(points)
        differs = ~(np.abs(old - new) <= relative * np.abs(old) + slack).all(axis=1)
        for point in points[differs][: 1 + _MOST_RUNS // 2]:
            feed, runs = _as_feed(change, numbering.before, variables, point), runs + 1
            if shows := _difference(change, feed):
                return NetworkSearch(tried, feed, shows)
        if runs >= _MOST_RUNS:
            break
    return NetworkSearch(tried, is_proof=is_whole and not runs)


def _first_cuts(numbering: Numbering) -> list[tuple[Side, Block]]:
    """The inputs; but for a real one its quantisers, if they all match and it has no other use."""
    sides = numbering.before, numbering.after
    disputed = {sides[1].form.block_of(each.after[0]) for each in numbering.disputes}
    matched = {
        block
        for own, theirs in numbering.counterparts.items()
        if isinstance(own, Mapped) and own not in disputed and sides[1].partner[own.span].all()
        for block in (own, theirs)
    }
    starts: list[tuple[Side, Block]] = []
    for pair in zip(*([b for b in side.form.blocks if isinstance(b, Input)] for side in sides)):
        inputs = [(side, block) for side, block in zip(sides, pair) if block in side.numbered]
        readers = [
            (s, b) for s, own in inputs for b in s.form.blocks if own in b.reads and b in s.numbered
        ]
        is_quantised = all(b in matched for _, b in readers) and numbering.outputs.isdisjoint(pair)
        starts += readers if is_quantised and not pair[0].step else inputs
    return starts


def _enumerated(variables: Variables, size: int) -> Iterator[Array]:
    bases = (variables.counts + 1).astype(np.int64)
    weights, total = np.cumprod(bases) // bases, int(bases.prod())
    for start in range(0, total, size):
        yield (np.arange(start, min(start + size, total))[:, None] // weights % bases).astype(float)


def _drawn(variables: Variables, layer: DisputedLayer, size: int, most: int) -> Iterator[Array]:
    """Random points. If the layer is the network's first, those that are aimed at it go first."""
    random = np.random.default_rng(0)
    points: Iterator[Array] = (variables.random(turn, random) for turn in count())
    if layer.is_separable and np.array_equal(layer.variables.numbers, variables.numbers):
        points = chain(islice(layer.aim().points(), 1, min(most // 2 + 1, _MOST_AIMED)), points)
    points, length = islice(points, most), 1
    while batch := list(islice(points, length)):
        yield np.array(batch)
        length = min(4 * length, size)


def _as_feed(change: Change, side: Side, variables: Variables, point: Array) -> Feed:
    """The earlier graph's inputs at a point. Behind a level lies the middle of its step."""
    values = np.zeros(side.form.size)
    for block, (own,) in variables.given(side, point[None]).items():
        if not isinstance(block, Mapped | Scaled):
            values[block.span] = own
            continue
        ends = block.reads[0].limits.take(np.zeros(len(block.members), np.intp))
        steps = block.function.steps(ends.low[:, None], ends.high[:, None])
        steps = np.sort(
            np.clip(np.zeros((1, 1)) if steps is None else steps, -(2.0**20), 2.0**20), axis=1
        )
        steps = np.broadcast_to(steps, (len(block.members), steps.shape[1]))
        middles = np.column_stack(
            [steps[:, 0] - 1, (steps[:, 1:] + steps[:, :-1]) / 2, steps[:, -1] + 1]
        )
        levels = block.function.bounds(middles, middles, Mode.REAL)[0]
        for channel, (roots, results) in enumerate(zip(middles, levels)):
            mine, order = block.channel == channel, np.argsort(results)
            nearest = np.searchsorted(results[order], own[mine]).clip(max=len(order) - 1)
            values[block.sources[mine]] = roots[order[nearest]]
    return {
        name: values[side.form.tensors[name].ids].astype(numpy_dtype(declared.dtype or "float32"))
        for name, declared in change.before.graph.fed_inputs
    }


def _difference(change: Change, feed: Feed) -> str:
    """What running both graphs on this input shows, beyond ties and rounding."""
    trial = replace(change, feeds=[feed])
    vars(trial)["matching"] = change.matching
    outcome = try_change(trial)
    for failure, _ in outcome.failures.values():
        return f"{failure.node.label} cannot run on it"
    for found in outcome.divergences.values():
        return f"output {found.output} differs"
    return ""
