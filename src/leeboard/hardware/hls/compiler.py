"""Compiling a folder of HLS sources into a simulator, once for each content."""

import os
import platform
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import xxhash

from leeboard.errors import LeeboardError, MissingToolError, find_tool
from leeboard.files import cache_dir, write_file

_FOLDERS = ("include", "layers", "sim")
_UNITS = ("leeboard_top.cpp", "testbench.cpp")
_SUFFIXES = {".cpp", ".hpp", ".h", ".inc"}
_FLAGS = ("-std=c++14", "-Iinclude", "-Isim", "-fno-exceptions", "-pipe")
# Unrolling the lanes of a beat turns their shifts into constants, which gains more than -O2 does.
_GCC_QUICK = (
    "-O1",
    "-fpeel-loops",
    "--param=max-completely-peel-times=32",
    "--param=max-completely-peeled-insns=800",
)
_SANITIZE = (
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-g1",
    "-fno-omit-frame-pointer",
    "-DLEEBOARD_SANITIZE",
)


def build_simulator(folder: Path, *, sanitize: bool, optimise: bool) -> Path:
    """The path of the compiled testbench, in the cache."""
    compiler = _compiler()
    flags = _mode_flags(compiler, sanitize, optimise)
    # As one translation unit: it is quicker, and the sanitizers then find each template's lines.
    command = [*compiler, *_FLAGS, *flags, "-include", *_UNITS]
    sources = _read_sources(folder)
    binary = cache_dir().resolve() / "cppsim" / _digest(command, sources)
    if binary.exists():
        return binary
    try:
        binary.parent.mkdir(parents=True, exist_ok=True)
        # Compiling a copy ties the binary to the very bytes that were hashed, and the rename
        # shows other processes a whole binary or none.
        with tempfile.TemporaryDirectory(prefix="building-", dir=binary.parent) as scratch:
            for name, content in sources.items():
                write_file(Path(scratch, name), content)
            status, log = run_program(
                [*command, "-o", "simulator"], Path(scratch), {"TMPDIR": scratch}
            )
            if status:
                raise _compile_error(folder, command[0], status, log)
            Path(scratch, "simulator").replace(binary)
    except OSError as error:
        raise LeeboardError(
            f"cannot keep a simulator in {binary.parent}: {error.strerror or error}",
            "set LEEBOARD_CACHE to a folder that is writable and has free space",
        ) from error
    return binary


def run_program(
    command: Sequence[str], folder: Path, settings: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Its exit status and all that it printed. An interrupt kills it, and its children."""
    try:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **(settings or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise LeeboardError(
            f"cannot run {command[0]}: {error.strerror or error}",
            "check that it is a program, on a file system that lets programs run",
        ) from error
    with process:
        try:
            output = process.communicate()[0]
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise
    return process.returncode, output.decode(errors="replace")


def _compiler() -> list[str]:
    chosen = os.environ.get("CXX", "").strip()
    if not chosen:
        return [find_tool("g++", "clang++", purpose="C++ simulation", package="g++")]
    words = [chosen]
    if not shutil.which(chosen):
        with suppress(ValueError):
            words = shlex.split(chosen)
    if path := shutil.which(words[0]):
        return [os.path.abspath(path), *words[1:]]
    raise MissingToolError(
        f"C++ simulation needs the compiler that CXX names, {chosen!r}, which was not found",
        "set CXX to g++ or clang++, or unset it",
    )


def _mode_flags(compiler: Sequence[str], sanitize: bool, optimise: bool) -> tuple[str, ...]:
    if sanitize:
        return "-O1" if optimise else "-O0", *_SANITIZE
    if not optimise:
        return ("-O0",)
    return ("-O2",) if any("clang" in Path(word).name for word in compiler) else _GCC_QUICK


def _read_sources(folder: Path) -> dict[str, bytes]:
    paths = [*folder.glob("*"), *(p for name in _FOLDERS for p in (folder / name).rglob("*"))]
    wanted = {*(folder / unit for unit in _UNITS), *(p for p in paths if p.suffix in _SUFFIXES)}
    try:
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(wanted)}
    except OSError as error:
        raise LeeboardError(
            f"cannot read {error.filename}: {error.strerror}",
            "build through step_create_stitched_ip, which writes the top level",
        ) from error


def _digest(command: Sequence[str], sources: Mapping[str, bytes]) -> str:
    compiler = os.stat(command[0])
    identity = (command, compiler.st_size, compiler.st_mtime_ns, platform.machine())
    state = xxhash.xxh3_128(repr(identity).encode())
    for name, content in sources.items():
        state.update(repr((name, len(content))).encode())
        state.update(content)
    return state.hexdigest()


def _compile_error(folder: Path, compiler: str, status: int, log: str) -> LeeboardError:
    lines = log.splitlines()
    shown = [line for line in lines if "error" in line or "cannot find" in line][:5] or lines[-5:]
    details = "".join(f"\n  {line[:300]}" for line in shown)
    return LeeboardError(
        f"{Path(compiler).name} cannot compile the sources in {folder} (status {status}){details}",
        "undo any edit to them or build again; CXX chooses another compiler",
    )
