"""Whether this machine can run Leeboard. It imports no library that it may have to find broken."""

from collections.abc import Iterator
from pathlib import Path

from leeboard.debug.doctor.diagnosis import Diagnosis
from leeboard.debug.doctor.folders import examine_folders
from leeboard.debug.doctor.packages import examine_packages
from leeboard.debug.doctor.runtimes import examine_runtimes
from leeboard.debug.doctor.tools import examine_tools


def examine(model: Path | None = None, output: Path | None = None) -> Iterator[Diagnosis]:
    packages = list(examine_packages())
    yield from packages
    yield from examine_runtimes({each.name for each in packages if each.status == "ok"}, model)
    yield from examine_tools()
    yield from examine_folders(output)
