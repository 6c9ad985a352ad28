"""Compiling a folder of HLS sources into a simulator, once for each content."""

from collections.abc import Sequence
from pathlib import Path

from leeboard.hardware.toolchain import cached_build, find_compiler, reading_sources, run_compiler

_FOLDERS = ("include", "layers", "sim")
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


def build_simulator(
    folder: Path, *, sanitize: bool, optimise: bool, top: str = "leeboard_top"
) -> Path:
    """The path of the compiled testbench, in the cache."""
    compiler = find_compiler("C++ simulation")
    flags = _mode_flags(compiler, sanitize, optimise)
    units = (f"{top}.cpp", "testbench.cpp")
    # As one translation unit: it is quicker, and the sanitizers then find each template's lines.
    command = [*compiler, *_FLAGS, *flags, "-include", *units]

    def build(scratch: Path) -> Path:
        remedy = "undo any edit to them or build again; CXX chooses another compiler"
        run_compiler([*command, "-o", "simulator"], scratch, f"the sources in {folder}", remedy)
        return scratch / "simulator"

    return cached_build("cppsim", [command], _read_sources(folder, units), build)


def _mode_flags(compiler: Sequence[str], sanitize: bool, optimise: bool) -> tuple[str, ...]:
    if sanitize:
        return "-O1" if optimise else "-O0", *_SANITIZE
    if not optimise:
        return ("-O0",)
    return ("-O2",) if any("clang" in Path(word).name for word in compiler) else _GCC_QUICK


def _read_sources(folder: Path, units: Sequence[str]) -> dict[str, bytes]:
    paths = [*folder.glob("*"), *(p for name in _FOLDERS for p in (folder / name).rglob("*"))]
    wanted = {*(folder / unit for unit in units), *(p for p in paths if p.suffix in _SUFFIXES)}
    with reading_sources("build through step_create_stitched_ip, which writes the top level"):
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in sorted(wanted)}
