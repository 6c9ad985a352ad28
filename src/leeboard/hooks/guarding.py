"""`leeboard.guard`."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from leeboard.diagnostics.finding import Finding, Severity
from leeboard.diagnostics.suppressions import load_suppressions
from leeboard.hooks.capture import Capture
from leeboard.hooks.patches import close_session, open_session
from leeboard.hooks.session import Session, Settings, captures, harmless
from leeboard.hooks.surgeon import judge_edit
from leeboard.invariants.contract import Contract

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    """The keywords of `guard` and `checked_steps`; `settings_from` has their defaults."""

    allow: Iterable[str]
    fail_on: Severity | None
    execute: bool
    prove: bool
    ignore: Iterable[str]
    baseline: str | os.PathLike[str] | None
    timeout: float | None
    reproducer_dir: str | os.PathLike[str] | None


def settings_from(
    *,
    allow: Iterable[str] = (),
    fail_on: Severity | None = "error",
    execute: bool = False,
    prove: bool = False,
    ignore: Iterable[str] = (),
    baseline: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    reproducer_dir: str | os.PathLike[str] | None = None,
) -> Settings:
    folder = Path(reproducer_dir).absolute() if reproducer_dir else None
    suppressions = load_suppressions(ignore, baseline)
    return Settings(Contract.of(allow), fail_on, execute, suppressions, timeout, folder, prove)


class Guard:
    """The block of a `guard`. `findings` holds what was found so far, whether or not it raised."""

    def __init__(self, graph: object, settings: Settings) -> None:
        self._graph = graph
        self._session = Session(settings)
        self._before: Capture | None = None
        self._source = ""
        self.findings: list[Finding] = self._session.findings

    def __enter__(self) -> "Guard":
        if self._graph is not None:
            caller = sys._getframe(1)
            self._source = f"{caller.f_code.co_filename}:{caller.f_lineno}"
            self._before = captures.of(self._graph)
        open_session(self._session)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if self._before and error_type is None:
                with harmless("the guarded graph"):
                    judge_edit(None, self._before, captures.of(self._graph), self._source)
        finally:
            close_session(self._session)


def guard(graph: object = None, **options: "Unpack[Options]") -> Guard:
    """Check each `ModelWrapper.transform` and each GraphSurgeon export in a `with` block.

    Given a `graph` that the block edits in place (GraphSurgeon's, onnx-ir's, a `ModelProto` or a
    `ModelWrapper`), that is checked too, when the block ends. Errors and warnings are printed.

    Options:
        allow: words that widen every contract.
        fail_on: the least severity that raises `DriftError`; None only reports.
        execute: also run the graphs, and compare their values.
        prove: also prove that they compute the same on every input.
        ignore, baseline: suppressions, as `leeboard check` takes them.
        timeout: the seconds after which one transformation is stopped.
        reproducer_dir: where to save the models around each error.
    """
    return Guard(graph, settings_from(**options))
