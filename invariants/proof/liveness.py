"""Which elements have any effect on a graph's outputs."""

from collections.abc import Iterable

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Mapped, Rows, Scaled, Sums
from leeboard.invariants.proof.numbers import Side, are_equal


def varying_elements(side: Side, unassuming: Side | None = None) -> Array:
    """A mask of the elements that are not known to be constant.

    What is assumed at a dispute can make those behind it look constant. So a constant counts only
    if it has the same value in `unassuming`, a numbering of the same form with nothing assumed.
    """
    varies = side.number > 0
    if unassuming is not None:
        varies |= unassuming.number > 0
        fixed = np.flatnonzero(~varies)
        varies[fixed] = ~are_equal(side.facts(fixed), unassuming.facts(fixed))
    return varies


def live_elements(side: Side, outputs: Iterable[Array], varies: Array, disputed: Array) -> Array:
    """Whether each `disputed` element reaches the outputs.

    Nothing acts through a weight of zero, or through a constant that is not itself disputed.
    """
    live, varies, since = np.zeros(side.form.size, bool), varies.copy(), disputed.min()
    for ids in outputs:
        live[ids] = True
    varies[disputed] = True
    for block in reversed(side.form.blocks):
        if block.start <= since or block not in side.numbered:
            continue
        acting = live[block.span] & varies[block.span]
        if isinstance(block, Scaled | Mapped):
            live[block.sources[acting]] = True
        elif isinstance(block, Rows):
            live[block.sources[acting.reshape(len(block.sources), -1).any(axis=1)]] = True
        elif isinstance(block, Sums):
            places = acting.reshape(*block.sources.shape[:2], -1).astype(np.float32)
            live[block.sources[places @ (block.filters != 0).astype(np.float32) > 0]] = True
    return live[disputed]
