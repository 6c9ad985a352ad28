"""What every shell has: its Verilog around the streaming top, and an identity."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar

from leeboard.hardware.boards import Board
from leeboard.hardware.design import Design, Sources
from leeboard.hardware.place_route.paths import PathStep, delay_by_layer
from leeboard.hardware.resources import Resources
from leeboard.hardware.rtl.modules import bus, instance, instantiated_modules, library_source
from leeboard.hardware.rtl.stitch import FILE_LIST, TOP, axi_ports, read_sources
from leeboard.hardware.toolchain import reading_sources
from leeboard.support.errors import LeeboardError

SHELL_TOP = "leeboard_shell"
_HERE = Path(__file__).parent
# A port's number is a byte in both shells, and the registers have room for this many.
_MOST_PORTS = 252


@dataclass(frozen=True)
class Implementation:
    """A routed shell. `files` are the bitstream and what goes with it; `logs` are the tools'."""

    clock_mhz: float
    fmax_mhz: float
    met: bool
    critical_path: tuple[PathStep, ...]
    resources: Resources | None
    files: Mapping[str, bytes]
    logs: Mapping[str, bytes]

    def to_json(self) -> dict[str, object]:
        return {
            "fmax_mhz": round(self.fmax_mhz, 2),
            "met": self.met,
            "clock_mhz": round(self.clock_mhz, 3),
            "critical_path_ns": delay_by_layer(self.critical_path),
            "resources": self.resources and dict(list(self.resources.to_json().items())[:-1]),
        }


@dataclass(frozen=True)
class Shell(ABC):
    """A design's shell for a board. `kind` names its simulator, and tells the driver of it."""

    kind: ClassVar[str]
    design: Design
    board: Board
    part: str

    @property
    @abstractmethod
    def clock_mhz(self) -> float: ...

    @property
    def baud_rate(self) -> int | None:
        return None

    @abstractmethod
    def modules(self, identity: int) -> dict[str, str]:
        """The generated modules, by their names in an unnamed design."""

    @abstractmethod
    def scripts(self) -> Sources: ...

    @abstractmethod
    def implement(
        self, rtl_folder: Path, shell_folder: Path, progress: Callable[[str], None]
    ) -> Implementation:
        """Make the bitstream from the files as they are. `progress` is told of each tool."""

    @property
    def stem(self) -> str:
        """The bitstream's file name, without its suffix."""
        return self.design.interface.name or "leeboard"

    def identity(self, rtl_folder: Path) -> int:
        """64 bits that follow from all of the accelerator's Verilog, weights included, and ours."""
        state = hashlib.blake2b(repr(self.modules(0)).encode(), digest_size=8)
        for name, content in read_sources(rtl_folder).items():
            state.update(repr((name, len(content))).encode() + content)
        return int.from_bytes(state.digest(), "little")

    def sources(self, rtl_folder: Path) -> Sources:
        """The files of the shell's folder. Its file list continues the accelerator's."""
        if (count := len(axi_ports(self.design))) > _MOST_PORTS:
            raise LeeboardError(
                f"the accelerator has {count} ports, and a shell takes at most {_MOST_PORTS}",
                "join the model's inputs, or its outputs, with Concat",
            )
        named, present = self.design.interface, read_sources(rtl_folder)
        generated = self.modules(self.identity(rtl_folder))
        verilog, wanted = dict(generated), [*generated.values()]
        for text in wanted:
            for name in sorted({*instantiated_modules(text)} - {*verilog, TOP}):
                if named.path(f"{name}.v") not in present:
                    verilog[name] = _own_modules().get(name) or library_source(name)
                    wanted.append(verilog[name])
        files = named.verilog_files({f"{name}.v": text for name, text in reversed(verilog.items())})
        return {
            **files,
            FILE_LIST: "".join(f"{name}\n" for name in files),
            **self.scripts(),
            "sim/commands.h": (_HERE / "sim/commands.h").read_bytes(),
            "sim/simulator.cpp": (_HERE / f"sim/{self.kind}.cpp").read_bytes(),
        }

    def accelerator(self) -> list[str]:
        """The streaming top, held in reset by `clear`, with wires for its ports.

        A port's `_data` is its beat in whole bytes, however wide its `tdata` is.
        """
        paragraphs, ports = [], {"ap_clk": "ap_clk", "ap_rst_n": "!clear"}
        for name, link in axi_ports(self.design).items():
            bits, own = self.design.port_bits(link), 8 * link.stream.beat_bytes
            lines = [f"wire {bus(own)}{name}_data;", f"wire {name}_valid, {name}_ready;"]
            data = f"{name}_data"
            if bits > own and link.source:
                lines.append(f"wire {bus(bits - own)}unused_{name}_padding;")
                data = f"{{unused_{name}_padding, {data}}}"
            elif bits > own:
                data = f"{{{bits - own}'b0, {data}}}"
            ports[f"{name}_tdata"] = data
            ports |= {f"{name}_t{signal}": f"{name}_{signal}" for signal in ("valid", "ready")}
            marks = {"tlast": 1, "tkeep": bits // 8 * self.design.interface.dma_ports}
            for mark, width in marks.items() if link.source else ():
                if width:
                    lines.append(f"wire {bus(width)}unused_{name}_{mark};")
                    ports[f"{name}_{mark}"] = f"unused_{name}_{mark}"
            paragraphs.append("\n".join(lines))
        return [*paragraphs, instance(TOP, "accelerator", ports)]


def own_module(name: str) -> str:
    return _own_modules()[name]


def script_template(name: str) -> str:
    return (_HERE / "scripts" / name).read_text(encoding="utf-8")


def read_shell_file(shell_folder: Path, name: str) -> bytes:
    with reading_sources("build again, with --generate pynq_driver or bitfile"):
        return (shell_folder / name).read_bytes()


def part_of(vector: str, number: int, width: int = 1) -> str:
    """One port's share of a vector that has `width` bits for each port."""
    return f"{vector}[{number * width}+:{width}]" if width > 1 else f"{vector}[{number}]"


@cache
def _own_modules() -> dict[str, str]:
    return {path.stem: path.read_text(encoding="utf-8") for path in _HERE.glob("verilog/*.v")}
