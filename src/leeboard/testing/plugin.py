"""The pytest plugin: options for `check_pass`, a fixture, how often each pass fired, recording."""

from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from leeboard.support.errors import LeeboardError
from leeboard.testing.session import SESSION

_PROPERTY = "leeboard"
_RECORDED = pytest.StashKey[Callable[[], str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("leeboard", "property tests of passes")
    group.addoption("--leeboard-seed", type=int, default=0, help="the seed of check_pass")
    group.addoption("--leeboard-examples", type=int, help="the most graphs for each pass")
    group.addoption("--leeboard-seconds", type=float, help="the most CPU seconds for each pass")
    group.addoption("--leeboard-failures", type=Path, help="where failing graphs are saved")
    group.addoption(
        "--leeboard-record",
        type=Path,
        metavar="DIR",
        help="save small graphs that each transformation changed, for `leeboard lint --models`",
    )


def pytest_configure(config: pytest.Config) -> None:
    earlier = replace(SESSION)
    config.add_cleanup(lambda: vars(SESSION).update(vars(earlier)))
    SESSION.seed = config.getoption("leeboard_seed")
    SESSION.examples = config.getoption("leeboard_examples")
    SESSION.seconds = config.getoption("leeboard_seconds")
    SESSION.folder = config.getoption("leeboard_failures") or config.rootpath / earlier.folder
    SESSION.summaries = []
    if folder := config.getoption("leeboard_record"):
        _record(config, config.invocation_params.dir / folder)


def _record(config: pytest.Config, folder: Path) -> None:
    # Every run of pytest loads this plugin, and few need onnx.
    from leeboard.hooks.recording.folder import Recording
    from leeboard.hooks.recording.recorder import Recorder

    try:
        recording = Recording.at(folder)
    except LeeboardError as error:
        raise pytest.UsageError(f"{error.cause}; {error.remedy}") from error
    recorder = Recorder(recording)
    recorder.start()
    config.add_cleanup(recorder.stop)
    config.stash[_RECORDED] = recording.summary


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    yield
    # A test's properties reach the summary from xdist's workers too, and go into JUnit files.
    while SESSION.summaries:
        item.user_properties.append((_PROPERTY, SESSION.summaries.pop(0)))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    lines = [
        str(value)
        for outcome in ("failed", "passed")
        for report in terminalreporter.stats.get(outcome, ())
        for name, value in getattr(report, "user_properties", ())
        if name == _PROPERTY
    ]
    if _RECORDED in config.stash:
        lines.append(config.stash[_RECORDED]())
    if lines:
        terminalreporter.section("leeboard")
        terminalreporter.write_line("\n".join(lines))


@pytest.fixture(name="check_pass")
def check_pass_fixture() -> Callable[..., object]:
    """`leeboard.testing.check_pass`, without the import."""
    from leeboard.testing.check import check_pass

    return check_pass
