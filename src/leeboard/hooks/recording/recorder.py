"""The recording form of qonnx's `ModelWrapper.transform`.

The flow's own process only compares the graphs on the two sides of a transformation. For a new
kind of site it forks: the transformation runs again only there, where it can write no file and
start no program, and where neither a crash nor a changed global reaches the flow.
"""

import functools
import random
import sys
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from types import ModuleType
from typing import Any

import onnx

from leeboard.diagnostics.code import all_codes
from leeboard.graph.bridges import freeze
from leeboard.graph.frozen import FrozenModel
from leeboard.graph.likeness import fingerprint
from leeboard.graph.to_proto import copy_proto
from leeboard.hooks.capture import repeater
from leeboard.hooks.imports import when_imported
from leeboard.hooks.recording.excerpts import Cutter
from leeboard.hooks.recording.folder import Recording
from leeboard.hooks.recording.sites import Site, changed_nodes, sites_of
from leeboard.hooks.session import position, sessions
from leeboard.isolation.loops import Capped
from leeboard.isolation.replay import replaying
from leeboard.isolation.workers import Death, Pool, Watch

# A process spends on each transformation at most these CPU seconds, and a share of its own time.
_ALLOWANCE, _SHARE = 0.4, 0.1
_SITES_A_RUN = 4
# CPU seconds for one site: after the first it is no longer shrunk, after the second given up.
_SHRINK_SECONDS, _SITE_SECONDS = 0.2, 5.0


class _Thread(threading.local):
    """`calls` counts the transformations that a thread has started, apart from clean-ups."""

    calls = 0
    is_paused = False


class Recorder:
    """Adds what each transformation changes to a recording, from `start` until `stop`."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._undo = ExitStack()
        self._thread = _Thread()
        self._seconds_left: dict[str, float] = defaultdict(lambda: _ALLOWANCE)
        self._tried: set[tuple[str, str, str]] = set()

    def start(self) -> None:
        self._undo.callback(when_imported("qonnx.core.modelwrapper", self._patch))

    def stop(self) -> None:
        self._undo.close()

    def _patch(self, module: ModuleType) -> None:
        all_codes()  # or each worker would load the checker's rules anew
        owner = module.ModelWrapper
        original, cleanup = owner.transform, owner.cleanup

        @functools.wraps(original)
        def transform(wrapper: Any, transformation: Any, *args: Any, **kwargs: Any) -> Any:
            def call(model: Any, applied: Any) -> Any:
                return original(model, applied, *args, **kwargs)

            if self._thread.is_paused or position.replaying:
                return call(wrapper, transformation)
            return self._recorded(call, wrapper, transformation)

        owner.transform, owner.cleanup = transform, self._paused()(cleanup)
        self._undo.callback(setattr, owner, "transform", original)
        self._undo.callback(setattr, owner, "cleanup", cleanup)

    def _recorded(self, call: Callable[[Any, Any], Any], wrapper: Any, given: Any) -> Any:
        transformation = given.transformation if isinstance(given, Capped) else given
        name, before = type(transformation).__name__, None
        self._thread.calls += 1
        with self._charged(name):
            if name.isidentifier() and self._seconds_left[name] > 0:
                again = repeater(call, wrapper, transformation)
                before = None if self._recording.is_full(name) else copy_proto(wrapper.model)
        calls, started = self._thread.calls, time.thread_time()
        result = call(wrapper, given)
        self._seconds_left[name] += _SHARE * (time.thread_time() - started)
        with self._charged(name):
            if before is not None and before != result.model:
                # Many end by inferring shapes and datatypes, which is not their own firing.
                self._add(name, freeze(before), freeze(result), again, calls == self._thread.calls)
        return result

    def _add(
        self,
        name: str,
        before: FrozenModel,
        after: FrozenModel,
        again: Callable[[onnx.ModelProto], object],
        called_none: bool,
    ) -> None:
        changed = changed_nodes(before.graph, after.graph, annotations=False)
        if annotations := called_none and not changed:
            changed = changed_nodes(before.graph, after.graph, annotations=True)
        if not changed or fingerprint(before, names=False) == fingerprint(after, names=False):
            return
        new = (site for site in sites_of(before.graph, changed) if self._is_new(name, site))
        if not (sites := list(islice(new, _SITES_A_RUN))):
            return

        def cut_out(watch: Watch) -> float:
            sessions.clear()
            self._thread.is_paused = True
            until = 0.0
            cutter = Cutter(before, again, annotations, lambda: time.process_time() > until)
            for site in sites:
                watch.allow(_SITE_SECONDS)
                until = time.process_time() + _SHRINK_SECONDS
                with replaying(random.Random(0).getstate()):
                    model = cutter.excerpt(site)
                if model:
                    self._recording.add(name, site, model)
                if time.process_time() > self._seconds_left[name]:
                    break
            return time.process_time()

        with warnings.catch_warnings():
            # Python warns of a fork beside other threads. A worker that waits for one is stopped.
            warnings.simplefilter("ignore", DeprecationWarning)
            spent = Pool(nested=True).call(cut_out)
        if isinstance(spent, Death) and spent.cause == "raised":
            _tell(name, spent.detail)
        self._seconds_left[name] -= _SITE_SECONDS if isinstance(spent, Death) else spent

    def _is_new(self, name: str, site: Site) -> bool:
        if (key := (name, site.structure, site.variant)) in self._tried:
            return False
        self._tried.add(key)
        return self._recording.lacks(name, site)

    @contextmanager
    def _charged(self, name: str) -> Iterator[None]:
        """A block of our own work. If it fails, that is told, and the flow goes on."""
        started = time.thread_time()
        try:
            yield
        except Exception as error:
            _tell(name, f"raised {type(error).__name__}: {error}")
            self._seconds_left[name] -= _SITE_SECONDS
        self._seconds_left[name] -= time.thread_time() - started

    @contextmanager
    def _paused(self) -> Iterator[None]:
        was, self._thread.is_paused = self._thread.is_paused, True
        try:
            yield
        finally:
            self._thread.is_paused = was


def _tell(name: str, failure: str) -> None:
    print(f"leeboard: {name} was not recorded: the recorder {failure}", file=sys.__stderr__)
