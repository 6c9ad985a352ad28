"""The outside programs, each on a tiny job. All are optional, but one that is there must work."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from leeboard.debug.doctor.diagnosis import Diagnosis, gist
from leeboard.support.errors import LeeboardError, MissingToolError

PATIENCE_SECONDS = 120.0
_PROGRAM = '#include <cstdio>\nint main() { std::printf("%d", 6 * 7); }\n'
_MODULE = "module tiny(input clk, d, output reg q); always @(posedge clk) q <= !d; endmodule\n"
# The build writes scripts for these, which are slow to start. Each has the one that stands in for
# it: Vitis 2025.1 has only vitis-run, and older releases may have only vitis_hls.
_VENDOR_TOOLS = {"vivado": None, "vitis-run": "vitis_hls", "vitis_hls": "vitis-run"}


class _JobFailedError(Exception):
    pass


@dataclass(frozen=True)
class _Tool:
    """`job` is given the tool's command and a scratch folder, and says what it did."""

    name: str
    package: str
    needed_by: str
    job: Callable[[Sequence[str], Path], str]
    oldest: tuple[int, ...] = ()
    version_flag: str = "--version"


def examine_tools() -> Iterator[Diagnosis]:
    try:
        with tempfile.TemporaryDirectory(prefix="leeboard-doctor-") as scratch:
            yield from _examine_compiler(Path(scratch))
            for tool in _TOOLS:
                path = shutil.which(tool.name)
                yield _examine(tool, [os.path.abspath(path)] if path else [], Path(scratch))
    except (OSError, ImportError) as error:
        yield Diagnosis("tools", "tiny jobs", "skipped", f"they could not be set up: {error}")
    for name, other in _VENDOR_TOOLS.items():
        if path := shutil.which(name):
            yield Diagnosis("tools", name, "skipped", f"{path}; it is not started here")
        elif not (other and shutil.which(other)):
            detail = "only the generated .tcl scripts need it"
            yield Diagnosis("tools", name, "absent", detail, "install AMD's tools to run those")


def _examine_compiler(scratch: Path) -> Iterator[Diagnosis]:
    from leeboard.hardware.toolchain import find_compiler

    try:
        command = find_compiler("simulation")
    except MissingToolError as error:
        if os.environ.get("CXX", "").strip():
            yield Diagnosis("tools", _COMPILER.name, "error", error.cause, error.remedy)
            return
        command = []
    compiler = _examine(_COMPILER, command, scratch)
    yield compiler
    if compiler.status != "ok":
        return
    try:
        _compile([*command, "-fsanitize=address,undefined"], scratch)
    except _JobFailedError as error:
        fix = "install the compiler's ASan and UBSan libraries, or set CXX to another compiler"
        yield Diagnosis("tools", "sanitizers", "warning", f"--sanitize would fail: {error}", fix)
    else:
        yield Diagnosis("tools", "sanitizers", "ok", "a program runs under ASan and UBSan")


def _examine(tool: _Tool, command: Sequence[str], scratch: Path) -> Diagnosis:
    diagnosis = partial(Diagnosis, "tools", tool.name)
    install = f"(Debian and Ubuntu: apt install {tool.package})"
    if not command:
        detail = f"not on PATH; only {tool.needed_by} would use it"
        return diagnosis("absent", detail, f"install it {install}")
    version = None
    try:
        found = re.search(r"\d+(\.\d+)+", _run([*command, tool.version_flag], scratch))
        version = found[0] if found else None
        if version and tuple(map(int, version.split("."))) < tool.oldest:
            fix = f"install version {'.'.join(map(str, tool.oldest))} or later"
            return diagnosis("error", f"{command[0]} is too old", fix, version)
        return diagnosis("ok", f"{command[0]} {tool.job(command, scratch)}", version=version)
    except _JobFailedError as error:
        detail = f"{command[0]} fails a tiny job: {error}"
        return diagnosis("error", detail, f"install it again {install}", version)


def _run(command: Sequence[str], scratch: Path) -> str:
    from leeboard.hardware.toolchain import started_program

    # The leak checker cannot work in a container that forbids ptrace, and is not what is tried.
    settings = {"TMPDIR": str(scratch), "ASAN_OPTIONS": "detect_leaks=0"}
    try:
        with started_program(command, scratch, settings) as process:
            output = process.communicate(timeout=PATIENCE_SECONDS)[0]
    except LeeboardError as error:
        raise _JobFailedError(error.cause) from error
    except subprocess.TimeoutExpired as error:
        raise _JobFailedError(f"no answer in {PATIENCE_SECONDS:g} s") from error
    if process.returncode:
        raise _JobFailedError(f"status {process.returncode}, {gist(output)}")
    return output


def _expect(happened: bool, otherwise: str) -> None:
    if not happened:
        raise _JobFailedError(otherwise)


def _compile(command: Sequence[str], scratch: Path) -> str:
    (scratch / "tiny.cpp").write_text(_PROGRAM)
    (scratch / "tiny").unlink(missing_ok=True)
    _run([*command, "-std=c++17", "tiny.cpp", "-o", "tiny"], scratch)
    _expect(_run([str(scratch / "tiny")], scratch).endswith("42"), "its program is wrong")
    return "builds a program that runs"


def _verilate(command: Sequence[str], scratch: Path) -> str:
    (scratch / "tiny.v").write_text(_MODULE)
    _run([*command, "--cc", "tiny.v", "--Mdir", "model"], scratch)
    _expect((scratch / "model" / "Vtiny.cpp").is_file(), "it wrote no C++")
    root = _run([*command, "--getenv", "VERILATOR_ROOT"], scratch).strip().rpartition("\n")[2]
    _expect(Path(root, "include", "verilated.h").is_file(), f"{root} has no include/verilated.h")
    return "translates a module"


def _synthesise(command: Sequence[str], scratch: Path) -> str:
    (scratch / "tiny.v").write_text(_MODULE)
    log = _run([*command, "-p", "read_verilog tiny.v; synth -top tiny; stat"], scratch)
    _expect("DFF" in log, "its netlist has no flip-flop")
    return "synthesises a module"


def _hash_a_file(command: Sequence[str], scratch: Path) -> str:
    (scratch / "empty").touch()
    printed = _run([*command, "hash-object", "empty"], scratch)
    _expect(bool(re.search(r"[0-9a-f]{40}", printed)), "it printed no hash")
    return "hashes a file"


_COMPILER = _Tool("C++ compiler", "g++", "cppsim and rtlsim", _compile)
_TOOLS = (
    _Tool("verilator", "verilator", "rtlsim", _verilate, (5,)),
    _Tool("yosys", "yosys", "out_of_context_synth", _synthesise, (0, 23), "-V"),
    _Tool("git", "git", "lint --base and bisect", _hash_a_file),
)
