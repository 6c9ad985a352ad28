"""A build's own driver, connected to its shell in Verilator."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from leeboard.hardware.design import Design
from leeboard.hardware.rtl.stitch import read_sources
from leeboard.hardware.rtl.verilator import build_program, design_verilog
from leeboard.hardware.shells.driver_files import PACKAGE
from leeboard.hardware.shells.shell import SHELL_TOP, read_shell_file
from leeboard.support.errors import LeeboardError

if TYPE_CHECKING:
    from leeboard.hardware.shells.driver import Accelerator


def build_shell_simulator(
    design: Design, rtl_folder: Path, shell_folder: Path, cycles_per_bit: int | None
) -> Path:
    """The path of the compiled simulator. Only a serial shell has `cycles_per_bit`."""
    verilog = design_verilog(design, rtl_folder) | read_sources(shell_folder)
    harness = {
        n: read_shell_file(shell_folder, f"sim/{n}") for n in ("commands.h", "simulator.cpp")
    }
    settings = {"CYCLES_PER_BIT": cycles_per_bit} if cycles_per_bit else {}
    top = design.interface.module(SHELL_TOP)
    return build_program(verilog, top, "Vshell", harness, settings, shell_folder)


@contextmanager
def simulated_driver(
    design: Design, rtl_folder: Path, shell_folder: Path, driver_folder: Path
) -> Iterator["Accelerator"]:
    """The driver in `driver_folder`, as it is on disk. Its errors come out as `LeeboardError`."""
    package = load_driver(driver_folder)
    try:
        is_serial = package.description.read_description(driver_folder).shell == "uart"
        speed = package.Simulator.CYCLES_PER_BIT if is_serial else None
        program = build_shell_simulator(design, rtl_folder, shell_folder, speed)
        transport = package.Simulator(program, rtl_folder)
        with package.Accelerator(transport, driver_folder) as accelerator:
            yield accelerator
    except package.DriverError as error:
        raise LeeboardError(error.cause, error.remedy) from error


def load_driver(driver_folder: Path) -> ModuleType:
    """A build's copy of the package, apart from any other's, and leaving no bytecode there."""
    name, start = f"_built_{PACKAGE}", driver_folder / PACKAGE / "__init__.py"
    spec = importlib.util.spec_from_file_location(name, start)
    assert spec and spec.loader
    sys.modules[name] = package = importlib.util.module_from_spec(spec)
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(package)
    except (OSError, ImportError, SyntaxError) as error:
        raise LeeboardError(
            f"cannot load the driver in {driver_folder}: {error}", "undo any edit, or build again"
        ) from error
    finally:
        sys.dont_write_bytecode = writes_bytecode
        for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
            del sys.modules[loaded]
    return package
