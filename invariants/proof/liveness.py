"""Which elements have any effect on a graph's outputs."""

from collections.abc import Iterable

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.proof.blocks import Mapped, Rows, Scaled, Sums
from leeboard.invariants.proof.numbers import Side


def live_elements(side: Side, outputs: Iterable[Array], since: int, disputed: Array) -> Array:
    """A mask that is right for the ids from `since` on.

    Nothing acts through a weight of zero, or through a constant that is not `disputed`.
    """
    live = np.zeros(side.form.size, bool)
    for ids in outputs:
        live[ids] = True
    varies = side.number > 0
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
    return live
