"""The Python packages that Leeboard declares: installed, new enough, and able to load."""

import io
import platform
import shlex
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module, metadata

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from leeboard import __version__
from leeboard.debug.doctor.diagnosis import Diagnosis, gist

_EXTRA = "all"
# Where the top module has another name, or loads too little to show a clash with onnx or numpy.
_MODULES = {"pyyaml": "yaml", "qonnx": "qonnx.core.modelwrapper", "llvmlite": "llvmlite.binding"}


def examine_packages(distribution: str = "leeboard") -> Iterator[Diagnosis]:
    yield Diagnosis("packages", "python", "ok", sys.executable, version=platform.python_version())
    try:
        requirements = [Requirement(line) for line in metadata.requires(distribution) or ()]
    except metadata.PackageNotFoundError:
        detail = "it runs without being installed, so its dependencies were not checked"
        yield Diagnosis("packages", distribution, "warning", detail, "pip install .", __version__)
        return
    yield Diagnosis("packages", distribution, "ok", version=__version__)
    for requirement in requirements:
        marker = requirement.marker
        required = marker is None or marker.evaluate({"extra": ""})
        if required or (marker and marker.evaluate({"extra": _EXTRA})):
            yield _examine(requirement, None if required else f"{distribution}[{_EXTRA}]")


def _examine(requirement: Requirement, extra: str | None) -> Diagnosis:
    name, wanted = requirement.name, f"{requirement.name}{requirement.specifier}"
    diagnosis, install = partial(Diagnosis, "packages", name), f"pip install {shlex.quote(wanted)}"
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        if extra is None:
            return diagnosis("error", "it is not installed", install)
        fix = f"pip install {shlex.quote(extra)}"
        return diagnosis("absent", "build and run need it", fix)
    if not _satisfies(version, requirement):
        # An extra that is too old stops no command of a plain install.
        detail = f"{extra or 'Leeboard'} needs {wanted}"
        return diagnosis("warning" if extra else "error", detail, install, version)
    if problem := _import_problem(_MODULES.get(name.lower(), name.replace("-", "_"))):
        fix = f"pip install --upgrade --force-reinstall {name}; `pip check` lists what clashes"
        return diagnosis("error", f"it does not load: {problem}", fix, version)
    return diagnosis("ok", version=version)


def _satisfies(version: str, requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(Version(version), prereleases=True)
    except InvalidVersion:
        return False


def _import_problem(module: str) -> str | None:
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            import_module(module)
    except Exception as error:  # a broken package may raise anything
        return f"{type(error).__name__}: {gist(str(error))}"
    return None
