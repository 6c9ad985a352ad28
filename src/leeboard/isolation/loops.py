"""The cap on qonnx's loop, which applies a transformation for as long as it reports a change."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import xxhash

_ROUNDS_A_NODE = 20
_REPEATS = 10


class NeverSettlesError(Exception):
    """A loop that seeks a fixed point reached its cap. `source` is the `file:line` of its body."""

    def __init__(self, why: str, source: str | None = None) -> None:
        super().__init__(why)
        self.source = source


class Capped:
    """A stand-in for a transformation, which ends qonnx's loop if it idles, oscillates or goes on.

    It then raises `NeverSettlesError`, or hands that to `on_endless` and reports no change.
    The transformation itself is not touched, since FINN pickles it for its worker processes.
    """

    def __init__(
        self, transformation: Any, on_endless: Callable[[Exception], None] | None = None
    ) -> None:
        self.transformation, self.on_endless = transformation, on_endless
        self._rounds = self._nodes = 0
        self._seen: Counter[int] = Counter()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("transformation"), name)

    def apply(self, model: Any) -> tuple[Any, bool]:
        if self._rounds == 0:
            self._nodes = len(model.graph.node) + 10
        model, changed = self.transformation.apply(model)
        self._rounds += 1
        if changed and (why := self._endless(model)):
            code = getattr(self.transformation.apply, "__code__", None)
            error = NeverSettlesError(why, code and f"{code.co_filename}:{code.co_firstlineno}")
            if self.on_endless is None:
                raise error
            self.on_endless(error)
            changed = False
        if not changed:
            # qonnx may go on to a subgraph with us.
            self._rounds = 0
            self._seen.clear()
        return model, changed

    def _endless(self, model: Any) -> str | None:
        # One rewrite a round is common, so the states are not compared until that could be over.
        if self._rounds <= self._nodes:
            return None
        if self._rounds > _ROUNDS_A_NODE * self._nodes:
            return f"it still reported a change after {self._rounds} rounds"
        state = xxhash.xxh3_64_intdigest(model.model.SerializeToString())
        self._seen[state] += 1
        if self._seen[state] < _REPEATS:
            return None
        if len(self._seen) == 1:
            return "it keeps reporting a change while it changes nothing"
        return "it keeps undoing its own changes"
