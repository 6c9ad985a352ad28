"""Compiling a folder of Verilog into a simulator, once for each content."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

from leeboard.hardware.design import Design
from leeboard.hardware.interface import Interface
from leeboard.hardware.rtl.modules import (
    SIGNALS,
    bus,
    instance,
    library_source,
    module,
    stream_ports,
)
from leeboard.hardware.rtl.stitch import FILE_LIST, axi_ports
from leeboard.hardware.toolchain import (
    cached_build,
    find_compiler,
    reading_sources,
    run_compiler,
    run_program,
)
from leeboard.ops.finn.plumbing import Fifo
from leeboard.support.errors import LeeboardError, find_tool

_PURPOSE = "RTL simulation"
_REMEDY = "undo any edit to the Verilog or build again; Verilator must be version 5 or later"
_SIM = Path(__file__).with_name("sim")
_FIFO_FILE = "leeboard_fifo.v"
# Generate loops may be long; other loops are left as loops, which keeps the C++ small.
_UNROLLING = ("--unroll-count", "65536", "--unroll-stmts", "200")
_VERILATOR_FLAGS = (
    *("--cc", "--Mdir", "model"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--x-assign", "fast", "--x-initial", "unique"),
    *("--output-split", "0", "--output-split-cfuncs", "300", *_UNROLLING),
)
_RUNTIME = ("verilated.cpp", "verilated_threads.cpp", "verilated_vcd_c.cpp")


def build_simulator(design: Design, folder: Path, *, resizable: bool, waves: bool) -> Path:
    """The path of the compiled harness, in the cache. Memory files are read when it runs."""
    verilog = design_verilog(design, folder)
    if resizable and (fifo := design.interface.path(_FIFO_FILE)) in verilog:
        verilog[fifo] = _resizable_fifo(verilog[fifo], folder / fifo, design.interface)
    verilog["leeboard_bench.v"] = _bench(design, resizable).encode()
    links = "".join(f"LINK({n})\n" for n in range(len(design.links)))
    own = {**_shipped("model.h", "model.cpp"), "links.inc": links.encode()}
    shared = _shipped("model.h", "harness.cpp")
    return build_program(verilog, "leeboard_bench", "Vbench", own, {}, folder, shared, waves)


def build_program(
    verilog: Mapping[str, bytes],
    top: str,
    model_class: str,
    cpp: Mapping[str, bytes],
    parameters: Mapping[str, int],
    folder: Path,
    shared_cpp: Mapping[str, bytes] | None = None,
    waves: bool = False,
) -> Path:
    """The path of a program, in the cache, of Verilator's model of `top` and the files `cpp`.

    `parameters` are the top's, and macros in the C++. `shared_cpp` is compiled once for all
    designs. `folder` is where the Verilog came from, for messages.
    """
    verilator = str(Path(find_tool("verilator", purpose=_PURPOSE, package="verilator")).absolute())
    translate = [verilator, *_VERILATOR_FLAGS, "--prefix", model_class, "--top-module", top]
    translate += [*(f"-G{name}={n}" for name, n in parameters.items()), *["--trace"] * waves]
    include = _include_folder(verilator)
    compiler = [*find_compiler(_PURPOSE), "-std=gnu++17", "-w", "-pipe", "-pthread"]
    compiler += ["-I.", f"-I{include}", f"-I{include / 'vltstd'}", f"-DVM_TRACE={waves:d}"]
    runtime = _runtime(verilator, compiler, include, shared_cpp or {})
    link = [*compiler, *(f"-D{name}={n}" for name, n in parameters.items())]
    link += ["-O1", "-Imodel", "all.cpp", "-x", "none", str(runtime), "-o", "simulator"]

    def build(scratch: Path) -> Path:
        run_compiler([*translate, *verilog], scratch, f"the Verilog in {folder}", _REMEDY)
        units = sorted(path.name for path in (scratch / "model").glob("*.cpp"))
        (scratch / "all.cpp").write_bytes(_includes([*cpp, *units]))
        run_compiler(link, scratch, f"Verilator's model of {folder}", _REMEDY)
        return scratch / "simulator"

    return cached_build("rtlsim", [translate, link], {**verilog, **cpp}, build)


def design_verilog(design: Design, folder: Path) -> dict[str, bytes]:
    """The design's files by name, after the settings that Verilator needs for them."""
    sharing = design.interface.in_verilog((_SIM / "sharing.vlt").read_text(encoding="utf-8"))
    return {"sharing.vlt": sharing.encode(), **_read_verilog(folder)}


def _resizable_fifo(built: bytes, path: Path, named: Interface) -> bytes:
    """It may stand in only for the module that it is tested against."""
    if built.split() != named.in_verilog(library_source("leeboard_fifo")).encode().split():
        raise LeeboardError(
            f"cannot change FIFO depths: {path} is not this Leeboard's own",
            "build again, or set DEPTH in the FIFO's own file",
        )
    return named.in_verilog((_SIM / _FIFO_FILE).read_text(encoding="utf-8")).encode()


def _runtime(
    verilator: str, compiler: Sequence[str], include: Path, own: Mapping[str, bytes]
) -> Path:
    """One object file with Verilator's library and the files `own`, which all designs share."""
    command = [*compiler, "-O1", "-c", "all.cpp", "-o", "runtime.o"]
    wanted = _RUNTIME if "-DVM_TRACE=1" in compiler else _RUNTIME[:-1]
    units = [name for name in wanted if (include / name).exists()]
    sources = {**own, "all.cpp": _includes([*units, *own])}

    def build(scratch: Path) -> Path:
        run_compiler(command, scratch, "Verilator's library", _REMEDY)
        return scratch / "runtime.o"

    return cached_build("rtlsim", [[verilator], command], sources, build)


def _bench(design: Design, resizable: bool) -> str:
    """A module around the accelerator that brings every link out to the harness."""
    ports = ["input  wire clk", "input  wire reset", "output wire busy"]
    connections = {"ap_clk": "clk", "ap_rst_n": "!reset"}
    port_names = {link.tensor: name for name, link in axi_ports(design).items()}
    body = ["assign busy = |accelerator.busy;"]
    for number, link in enumerate(design.links):
        name = f"link{number}_"
        if port := port_names.get(link.tensor):
            ports += stream_ports(name, 8 * link.stream.beat_bytes, link.source is None)
            connections |= {f"{port}_t{signal}": name + signal for signal in SIGNALS}
            continue
        ports += [f"output wire {bus(link.stream.width)}{name}data"]
        ports += [f"output wire {name}valid", f"output wire {name}ready"]
        wires = f"accelerator.{design.name_of(link)}_"
        body += [f"assign {name}{signal} = {wires}{signal};" for signal in SIGNALS]
    for layer in design.layers:
        if resizable and isinstance(layer.op, Fifo):
            depth = f"accelerator.{layer.name}.core.depth"
            body.append(f'initial void\'($value$plusargs("{layer.name}=%d", {depth}));')
    accelerator = instance(design.interface.top, "accelerator", connections)
    return module("leeboard_bench", [], ports, [accelerator, "\n".join(body)])


def _read_verilog(folder: Path) -> dict[str, bytes]:
    steps = "step_hw_ipgen and step_create_stitched_ip"
    with reading_sources(f"build through {steps}, which write the Verilog"):
        names = (folder / FILE_LIST).read_text(encoding="utf-8", errors="replace").split()
        return {Path(name).name: (folder / name).read_bytes() for name in names}


def _shipped(*names: str) -> dict[str, bytes]:
    return {name: (_SIM / name).read_bytes() for name in names}


def _includes(units: Iterable[str]) -> bytes:
    """One translation unit, so that the headers are read once."""
    return "".join(f'#include "{name}"\n' for name in units if name.endswith(".cpp")).encode()


@cache
def _include_folder(verilator: str) -> Path:
    _, printed = run_program([verilator, "--getenv", "VERILATOR_ROOT"], Path(verilator).parent)
    include = Path(printed.strip().rpartition("\n")[2], "include")
    if not (include / "verilated.h").exists():
        raise LeeboardError(
            f"{verilator} does not say where its include/verilated.h is",
            "install Verilator 5 again, or correct VERILATOR_ROOT",
        )
    return include
