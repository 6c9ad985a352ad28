"""Whatever a program could use of a release still exists, and takes the same arguments.

`released/0.1.0.json` is what `surface` gave at commit 794ca72. It never changes.
"""

import inspect
import json
from importlib import import_module
from pathlib import Path

import click
import pytest

from leeboard.build_steps.config import BuildConfig
from leeboard.cli.main import cli
from tests.build.support import DIGITS, leeboard

RELEASES = sorted(Path(__file__).with_name("released").glob("*.json"))
# Names that the manual's examples have imported from modules that are otherwise internal.
IMPORTED = {
    "leeboard.graph.ir_values": ["array_of", "input_of"],
    "leeboard.graph.from_ir": ["value_type"],
    "leeboard.passes.fifo.insert_fifo": ["InsertFIFO"],
}
PUBLIC = ("leeboard", "leeboard.passes", "leeboard.testing", "leeboard.testing.strategies")


def parameters(name, item):
    """A parameter that may be given by position is listed with its place."""
    try:
        found = inspect.signature(item).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        f"{name}({each.name})"
        if each.kind > each.VAR_POSITIONAL
        else f"{name}({place}: {each.name})"
        for place, each in enumerate(found)
    ]


def python_names():
    modules = {name: import_module(name).__all__ for name in PUBLIC} | IMPORTED
    for module, names in modules.items():
        for name in names:
            item, path = getattr(import_module(module), name), f"{module}.{name}"
            yield from (path, *parameters(path, item))
            ours = inspect.isclass(item) and item.__module__.startswith("leeboard")
            for member in (each for each in dir(item) if ours and not each.startswith("_")):
                yield from (
                    f"{path}.{member}",
                    *parameters(f"{path}.{member}", getattr(item, member)),
                )


def flags():
    context = click.Context(cli)
    for name in cli.list_commands(context):
        for option in cli.get_command(context, name).params:
            for flag in (*option.opts, *option.secondary_opts):
                choices = getattr(option.type, "choices", ())
                yield from (f"{name} {flag}", *(f"{name} {flag}={choice}" for choice in choices))


def keys(document, path):
    if isinstance(document, list):
        yield from (key for item in document for key in keys(item, path))
    elif isinstance(document, dict):
        for key, value in document.items():
            yield from (f"{path}.{key}", *keys(value, f"{path}.{key}"))


def json_keys(folder):
    out, samples, faulty = folder / "out", DIGITS.with_name("samples.npz"), folder / "bug"
    commands = {
        "build": ("build", DIGITS, "-o", out, "--target-fps", "1e9"),
        "run": ("run", out, "--inputs", samples, "-o", folder / "y.npz"),
        "check": ("check", DIGITS),
        "check of a build": ("check", out),
        "failed build": (
            "build",
            DIGITS,
            "-o",
            faulty,
            "--config",
            "examples/founding_bug/leeboard.toml",
        ),
        "bad input": ("check", folder / "missing.onnx"),
        "opt": ("opt", DIGITS, "-p", "tidy", "-o", folder / "tidy.onnx"),
        "lint": ("lint", "SortNodes", "--examples", 5, "--save-to", folder / "lint"),
        "inspect": ("inspect", DIGITS),
        "trace": ("trace", DIGITS, folder / "tidy.onnx"),
    }
    for name, command in commands.items():
        yield from keys(leeboard(*command, "--format", "json").json, name)


def surface(folder):
    from leeboard.passes.lookup import our_passes

    return {
        "python": sorted(set(python_names())),
        "flags": sorted(flags()),
        "json": sorted(set(json_keys(folder))),
        "settings": sorted(BuildConfig.model_fields),
        "rules": [line.split()[0] for line in leeboard("explain").out.splitlines()],
        "passes": sorted(
            key for name, each in our_passes().items() for key in (name, *parameters(name, each))
        ),
    }


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_released_is_gone(release, tmp_path):
    now = surface(tmp_path)
    gone = {
        kind: set(names) - set(now[kind]) for kind, names in json.loads(release.read_text()).items()
    }
    assert not any(gone.values()), gone


def test_the_reference_names_all_that_is_public():
    text = Path("docs/reference.md").read_text()
    public = [name for module in PUBLIC[:3] for name in import_module(module).__all__]
    assert [name for name in public if f"{name}`" not in text and f"{name}(" not in text] == []
