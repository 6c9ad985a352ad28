"""The description of a layer's C++ kernel.

The kernel is the function template `<kind><Config>` in `<kind>.hpp`, in the layer's folder. Its
arguments are the input streams, the output streams, the ROMs and the buffers, in that order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from leeboard.graph.datatypes import Datatype
from leeboard.hardware.parts.rom import Rom
from leeboard.ops.finn.base import Stream

# FINN's `ram_style`, as Vitis's `impl`. Where it is None the tool chooses.
STORAGE = {"auto": None, "block": "bram", "distributed": "lutram", "ultra": "uram"}


@dataclass(frozen=True)
class Buffer:
    """A RAM of input beats. It is declared outside the kernel, so that it can be placed."""

    name: str
    depth: int
    storage: str | None


@dataclass(frozen=True)
class Kernel:
    """`types` and `constants` are the members of the kernel's configuration struct."""

    constants: Mapping[str, int]
    types: Mapping[str, str] = field(default_factory=dict)
    roms: tuple[Rom, ...] = ()
    buffers: tuple[Buffer, ...] = ()


def element(datatype: Datatype) -> str:
    """The C++ name of a datatype. Floats can only be compared."""
    if not datatype.is_integer:
        return "Float32"
    if datatype.is_bipolar:
        return "Bipolar"
    return f"{'Int' if datatype.signed else 'UInt'}<{datatype.bits}>"


def vector_count(stream: Stream) -> int:
    return stream.size // stream.shape[-1]


def fold_count(stream: Stream) -> int:
    """The beats of one vector."""
    return stream.shape[-1] // stream.lanes


def part_list(streams: Sequence[Stream]) -> str:
    """The C++ type that describes the narrow side of a concatenation or a split."""
    parts = (f"Part<{element(stream.datatype)}, {fold_count(stream)}>" for stream in streams)
    return f"PartList<{', '.join(parts)}>"
