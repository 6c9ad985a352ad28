"""How an accelerator appears to a larger design: the names of its modules, and its ports."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from leeboard.ops.finn.base import Stream

NAME_PATTERN = r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*"
# The widest stream of AMD's AXI DMA.
MOST_DMA_BITS = 1024

_OWN = "leeboard_"
# Where a name starts: a shipped module's, a declared one, a memory file's, or a layer's module in
# its instantiation, which is followed by the same word as the instance's name.
_VERILOG_NAMES = re.compile(
    rf"(?:(?<=^module )|(?<=\"memories/)|(?<= )(?=(\w+_\d+) \1 \())(?:{_OWN})?|\b{_OWN}",
    re.MULTILINE,
)
_CPP_NAMES = re.compile(rf"\b{_OWN}(?=top\b)|\b(?=(run|config)_\w+_\d+\b)")


@dataclass(frozen=True)
class Interface:
    """`name` takes the place of `leeboard` in every generated name, and goes before each layer's.

    With `dma_ports`, the ports are as AMD's AXI DMA needs them. Sources are generated without a
    name, and then renamed here.
    """

    name: str | None = None
    dma_ports: bool = False

    @property
    def top(self) -> str:
        return self.module("leeboard_top")

    def module(self, unnamed: str) -> str:
        return f"{self.name}_{unnamed.removeprefix(_OWN)}" if self.name else unnamed

    def path(self, unnamed: str) -> str:
        """The path of a module's file, or of a memory file."""
        path = PurePosixPath(unnamed)
        is_named = path.suffix in (".v", ".mem") or path.name.startswith(_OWN)
        return str(path.with_name(self.module(path.name))) if is_named else unnamed

    def in_verilog(self, text: str) -> str:
        """Verilog, or a script that speaks of it."""
        return _VERILOG_NAMES.sub(f"{self.name}_", text) if self.name else text

    def in_cpp(self, text: str) -> str:
        return _CPP_NAMES.sub(f"{self.name}_", text) if self.name else text

    def verilog_files(self, sources: Mapping[str, str | bytes]) -> dict[str, str | bytes]:
        return {
            self.path(path): self.in_verilog(text) if isinstance(text, str) else text
            for path, text in sources.items()
        }

    def cpp_files(self, sources: Mapping[str, str | bytes]) -> dict[str, str | bytes]:
        return {
            self.path(path): self.in_cpp(text) if isinstance(text, str) else text
            for path, text in sources.items()
        }

    def port_bytes(self, stream: Stream) -> int:
        """The width of a port's `tdata`."""
        whole = stream.beat_bytes
        return 1 << (whole - 1).bit_length() if self.dma_ports else whole
