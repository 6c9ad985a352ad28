"""Running compilers and simulators, and keeping what they build."""

import math
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash

from leeboard.support.errors import LeeboardError, MissingToolError, find_tool
from leeboard.support.files import cache_dir, write_file


class ToolFailedError(LeeboardError):
    """A tool ended without its results."""


@contextmanager
def started_program(
    command: Sequence[str], folder: Path, settings: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[str]"]:
    """A running program with pipes to and from it. An exception kills it, and its children."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(settings or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        raise LeeboardError(
            f"cannot run {command[0]}: {error.strerror or error}",
            "check that it is a program, on a file system that lets programs run",
        ) from error
    with process:
        try:
            yield process
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise


def run_program(
    command: Sequence[str], folder: Path, settings: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Its exit status and all that it printed."""
    with started_program(command, folder, settings) as process:
        output = process.communicate()[0]
    return process.returncode, output


def run_compiler(command: Sequence[str], folder: Path, what: str, remedy: str) -> None:
    """Its temporary files go into `folder` too, so a kill leaves none elsewhere."""
    status, log = run_program(command, folder, {"TMPDIR": str(folder)})
    if status:
        raise LeeboardError(
            f"{Path(command[0]).name} cannot compile {what} (status {status}){_errors(log)}", remedy
        )


def _errors(log: str) -> str:
    """The lines of a failed tool's output that are worth showing."""
    lines = log.strip().splitlines()
    errors = [line for line in lines if "error" in line.lower() or "cannot find" in line]
    return "".join(f"\n  {line[:300]}" for line in errors[:5] or lines[-5:])


def find_compiler(purpose: str) -> list[str]:
    """The command of the C++ compiler: what CXX names, or else g++ or clang++."""
    chosen = os.environ.get("CXX", "").strip()
    if not chosen:
        return [os.path.abspath(find_tool("g++", "clang++", purpose=purpose, package="g++"))]
    words = [chosen]
    if not shutil.which(chosen):
        with suppress(ValueError):
            words = shlex.split(chosen)
    if path := shutil.which(words[0]):
        return [os.path.abspath(path), *words[1:]]
    raise MissingToolError(
        f"{purpose} needs the compiler that CXX names, {chosen!r}, which was not found",
        "set CXX to g++ or clang++, or unset it",
    )


def script_fields(clock_ns: float, part: str | None) -> dict[str, str]:
    """The clock period and the part, as text that Tcl takes for nothing else."""
    if not 0 < clock_ns < math.inf:
        raise LeeboardError(f"the clock period cannot be {clock_ns} ns", "give a positive number")
    if part and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", part):
        raise LeeboardError(f"{part!r} is no FPGA part", "give one such as xc7z020clg400-1")
    return {"CLOCK_NS": f"{clock_ns:g}", "PART": part or ""}


@contextmanager
def reading_sources(remedy: str) -> Iterator[None]:
    """Refuses a generated file that cannot be read."""
    try:
        yield
    except OSError as error:
        raise LeeboardError(f"cannot read {error.filename}: {error.strerror}", remedy) from error


def cached_build(
    shelf: str,
    commands: Sequence[Sequence[str]],
    sources: Mapping[str, bytes],
    build: Callable[[Path], Path],
) -> Path:
    """What `build` makes in a folder that holds `sources`, made once and kept in the cache.

    `commands` are those that decide the result, each with its program's path first. A damaged
    entry is made again.
    """
    folder, key = cache_dir().resolve() / shelf, _digest(commands, sources)
    for kept in folder.glob(f"{key}-*"):
        with suppress(OSError):
            if kept.name == _entry_name(key, kept):
                return kept
            kept.unlink()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Building from a copy ties the result to the very bytes that were hashed, and the rename
        # shows other processes a whole file or none.
        with tempfile.TemporaryDirectory(prefix="building-", dir=folder) as scratch:
            for name, content in sources.items():
                write_file(Path(scratch, name), content)
            made = build(Path(scratch))
            return made.replace(folder / _entry_name(key, made))
    except OSError as error:
        raise LeeboardError(
            f"cannot keep what a tool made in {folder}: {error.strerror or error}",
            "set LEEBOARD_CACHE to a folder that is writable and has free space",
        ) from error


def run_cached(
    tool: str,
    command: Sequence[str],
    inputs: Mapping[str, bytes],
    outputs: Sequence[str],
    remedy: str,
) -> dict[str, bytes]:
    """The files `outputs` that a command makes of the files `inputs`, made once and kept."""

    def build(scratch: Path) -> Path:
        status, log = run_program(command, scratch, {"TMPDIR": str(scratch)})
        if status or not all((scratch / name).is_file() for name in outputs):
            raise ToolFailedError(f"{tool} failed (status {status}){_errors(log)}", remedy)
        with zipfile.ZipFile(scratch / "results.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name in outputs:
                archive.write(scratch / name, name)
        return scratch / "results.zip"

    with zipfile.ZipFile(cached_build("place_route", [command], inputs, build)) as archive:
        return {name: archive.read(name) for name in outputs}


def _entry_name(key: str, file: Path) -> str:
    """A name that holds the file's checksum, so that a damaged entry no longer matches it."""
    return f"{key}-{xxhash.xxh3_64_hexdigest(file.read_bytes(), seed=os.access(file, os.X_OK))}"


def _digest(commands: Sequence[Sequence[str]], sources: Mapping[str, bytes]) -> str:
    state = xxhash.xxh3_128(platform.machine().encode())
    for command in commands:
        program = os.stat(command[0])
        state.update(repr((list(command), program.st_size, program.st_mtime_ns)).encode())
    for name, content in sources.items():
        state.update(repr((name, len(content))).encode())
        state.update(content)
    return state.hexdigest()
