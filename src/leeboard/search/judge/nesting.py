"""Telling a pass's own edits from those of the qonnx transformations that it runs."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import onnx

from leeboard.isolation.loops import Capped
from leeboard.isolation.own_code import untraced


class InnerCall(NamedTuple):
    """A transformation that changed the graph, or raised: then it has no `after`.

    `transformation` is None for the clean-up of `ModelWrapper`. One that `rewrites` changed which
    ops there are; any other only named, sorted or annotated them.
    """

    transformation: Any
    before: bytes
    after: bytes | None
    rewrites: bool = False

    @property
    def package(self) -> str:
        return "qonnx" if self.transformation is None else _package(self.transformation)


class Nesting:
    """The inner calls of one run of a pass, innermost first, and whether it `has_edited` itself.

    What qonnx's own transformations and its clean-up do counts as an edit only if it `rewrites`.
    """

    def __init__(self, model: onnx.ModelProto | None) -> None:
        """`model` is what a function is given. A transformation's is seen as it is applied."""
        self.calls: list[InnerCall] = []
        self.count = 0
        self.has_edited = False
        self._known: bytes | None = None if model is None else model.SerializeToString()
        self._start = self._known
        self._in_qonnx = self._in_cleanup = False
        self._clean: bytes | None = None

    def is_as_given(self, model: onnx.ModelProto) -> bool:
        return bool(model.SerializeToString() == self._start)

    def look_at(self, model: onnx.ModelProto) -> bytes:
        raw: bytes = model.SerializeToString()
        self.has_edited |= raw != self._known and not self._in_qonnx
        self._known = raw
        return raw

    @contextmanager
    def watching(self) -> Iterator[None]:
        from qonnx.core.modelwrapper import ModelWrapper

        transform, cleanup = ModelWrapper.transform, ModelWrapper.cleanup
        ModelWrapper.transform = lambda *args, **options: self._transform(
            transform, *args, **options
        )
        ModelWrapper.cleanup = lambda wrapper: self._cleanup(lambda: cleanup(wrapper), wrapper)
        try:
            yield
        finally:
            ModelWrapper.transform, ModelWrapper.cleanup = transform, cleanup

    def _transform(
        self, transform: Any, wrapper: Any, transformation: Any, *args: Any, **options: Any
    ) -> Any:
        run = partial(transform, wrapper, transformation, *args, **options)
        if self._in_cleanup:
            return run()
        if self._start is not None:
            inner = getattr(transformation, "transformation", None)
            return self._call(
                run, wrapper, inner if type(transformation) is Capped else transformation
            )
        self._start = self._known = wrapper.model.SerializeToString()
        result = run(cleanup=False)
        # After a pass that did nothing there is nothing to judge.
        return result if self.is_as_given(result.model) else result.cleanup()

    def _cleanup(self, run: Callable[[], Any], wrapper: Any) -> Any:
        if (raw := self.look_at(wrapper.model)) == self._clean:
            return wrapper
        self._in_cleanup = True
        try:
            cleaned = self._call(run, wrapper, None)
        finally:
            self._in_cleanup = False
        self._clean = raw if raw == self._known else None
        return cleaned

    def _call(self, run: Callable[[], Any], wrapper: Any, transformation: Any) -> Any:
        before, ops, outer = self.look_at(wrapper.model), _ops(wrapper), self._in_qonnx
        self._in_qonnx = outer or transformation is None or _package(transformation) == "qonnx"
        self.count += 1
        try:
            with untraced() if transformation is None else nullcontext():
                result = run()
            after = self.look_at(result.model)
        except Exception:
            self.calls.append(InnerCall(transformation, before, None))
            raise
        finally:
            self._in_qonnx = outer
        if after != before:
            # The clean-up drops nodes only from a graph that is broken already.
            rewrites = transformation is not None and _ops(result) != ops
            self.calls.append(InnerCall(transformation, before, after, rewrites))
            self.has_edited |= rewrites
        return result


def _package(transformation: object) -> str:
    return type(transformation).__module__.partition(".")[0]


def _ops(wrapper: Any) -> Counter[str]:
    return Counter([node.op_type for node in wrapper.graph.node])
