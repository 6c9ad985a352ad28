"""A model at one moment: cheap to take, safe from later edits, analysed only if needed."""

import copy
import math
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import onnx

from leeboard.graph.bridges import as_proto
from leeboard.graph.to_proto import copy_proto
from leeboard.invariants.contract import Contract
from leeboard.invariants.snapshot import Snapshot, snapshot_of
from leeboard.isolation.replay import RandomState


class Capture:
    """A private copy of a model, which nobody edits."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model

    @cached_property
    def snapshot(self) -> Snapshot:
        return snapshot_of(self.model)

    @cached_property
    def size(self) -> int:
        """Roughly, in bytes: protobuf would serialise the model to count them."""
        graph = self.model.graph
        return sum(4 * math.prod(t.dims) for t in graph.initializer) + 1000 * len(graph.node)


class CaptureCache:
    """The last capture, which serves again while the model is the same and is analysed once."""

    def __init__(self) -> None:
        self.last: Capture | None = None

    def of(self, model: object) -> Capture:
        proto, taken = as_proto(model), self.last
        if taken is None or proto != taken.model:
            self.last = taken = Capture(copy_proto(proto))
        return taken


@dataclass(frozen=True, eq=False)
class CapturedRun:
    """One run of a transformation or a step. `again` repeats it on a copy of `before`."""

    name: str | None
    before: Capture
    after: Capture
    contract: Contract
    again: Callable[[onnx.ModelProto], object] | None = None
    random_state: RandomState = field(default_factory=random.getstate)


def repeater(
    call: Callable[[Any, Any], object], model: Any, stateful: object
) -> Callable[[onnx.ModelProto], object]:
    """A way to repeat `call(model, stateful)` on another `ModelProto`, from the present state.

    It works on copies of `stateful` (a transformation or a config), so the user's stays as it is.
    """
    shell = None
    if isinstance(getattr(model, "model", None), onnx.ModelProto):
        shell = copy.copy(model)
        shell.model = None
    kept = _copied(stateful)

    def again(proto: onnx.ModelProto) -> object:
        if shell is None:
            return call(proto, _copied(kept)) or proto
        wrapper = copy.copy(shell)
        wrapper.model = proto
        return call(wrapper, _copied(kept)) or wrapper

    return again


def _copied(stateful: object) -> object:
    """A copy that has its own lists, sets and dictionaries; a deep one could be any size."""
    with suppress(Exception):
        if (twin := copy.copy(stateful)) is not stateful:
            fields = getattr(twin, "__dict__", {})
            fields.update({k: v.copy() for k, v in fields.items() if type(v) in (list, set, dict)})
        return twin
    return stateful
