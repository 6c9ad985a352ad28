"""What a layer's `hls.py` says about its kernel. Its function `kernel(layer)` returns a `Kernel`.

The kernel is the function template `<kind><Config>` in `<kind>.hpp`, beside that `hls.py`. Its
arguments are the input streams, the output streams, the ROMs and the buffers, in that order.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from leeboard.graph.datatypes import Datatype
from leeboard.hardware.hls.rom import Rom
from leeboard.ops.finn.base import HardwareOp, Stream
from leeboard.support.errors import LeeboardError, suggest

MAX_ELEMENT_BITS = 64
# FINN's `ram_style`, as Vitis's `impl`. Where it is None the tool chooses.
_STORAGE = {"auto": None, "block": "bram", "distributed": "lutram", "ultra": "uram"}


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


def unsupported(op: HardwareOp, problem: str, remedy: str) -> LeeboardError:
    return LeeboardError(f"node {op.node.label} has no HLS kernel: {problem}", remedy)


def choice(op: HardwareOp, attribute: str, choices: Mapping[str, str | None]) -> str | None:
    """What an attribute whose default is `auto` selects."""
    value = str(op.node.attrs.get(attribute, "auto"))
    if value not in choices:
        raise unsupported(op, f"{attribute} cannot be {value!r}", suggest(value, choices))
    return choices[value]


def storage(op: HardwareOp, attribute: str = "ram_style") -> str | None:
    return choice(op, attribute, _STORAGE)


def element(op: HardwareOp, datatype: Datatype, *, only_compared: bool = False) -> str:
    """The C++ name of a datatype that a kernel computes with."""
    if only_compared and datatype.name == "FLOAT32":
        return "Float32"
    if not datatype.is_integer or datatype.bits > MAX_ELEMENT_BITS:
        raise unsupported(
            op,
            f"it computes with {datatype}",
            f"quantise its tensors to integers of at most {MAX_ELEMENT_BITS} bits",
        )
    if datatype.is_bipolar:
        return "Bipolar"
    return f"{'Int' if datatype.signed else 'UInt'}<{datatype.bits}>"


def vector_count(stream: Stream) -> int:
    return stream.size // stream.shape[-1]


def fold_count(stream: Stream) -> int:
    """The beats of one vector."""
    return stream.shape[-1] // stream.lanes


def part_list(op: HardwareOp, streams: Sequence[Stream]) -> str:
    """The C++ type that describes the narrow side of a concatenation or a split."""
    if any(stream.lanes != op.simd for stream in streams):
        raise unsupported(op, "its streams differ in lanes", "give it ChannelsPerStream and SIMD")
    parts = (
        f"Part<{element(op, stream.datatype, only_compared=True)}, {fold_count(stream)}>"
        for stream in streams
    )
    return f"PartList<{', '.join(parts)}>"
