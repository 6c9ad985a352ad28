"""The frames that a simulator is given, and their bytes on a link."""

import math
from collections.abc import Sequence

from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Design, Link
from leeboard.hardware.host import pack, unpack
from leeboard.support.errors import LeeboardError


def count_frames(design: Design, inputs: Sequence[Array]) -> int:
    """How many frames there are. Arrays of another size or datatype are refused."""
    frames = len(inputs[0]) if len(inputs) and inputs[0].ndim else 0
    wanted = [[frames, *link.stream.shape] for link in design.inputs]
    if not frames or [array.size for array in inputs] != list(map(math.prod, wanted)):
        raise LeeboardError(
            f"the accelerator reads frames of {[shape[1:] for shape in wanted]}, "
            f"but was given {[list(array.shape) for array in inputs]}",
            "give one array for each input, each with the same number of frames on its first axis",
        )
    for link, array in zip(design.inputs, inputs):
        datatype = link.stream.datatype
        if not (allowed := datatype.allows(array)).all():
            raise LeeboardError(
                f"input {link.tensor!r} holds {array[~allowed].flat[0]}, which is no {datatype}",
                "scale and round the samples as the network was trained",
            )
    return frames


def encode(design: Design, link: Link, frames: Array, beat_bytes: int | None = None) -> bytes:
    stream = design.carried(link)
    return pack(stream.to_beats(frames), stream.datatype.name, stream.lanes, beat_bytes).tobytes()


def decode(design: Design, link: Link, data: Array, beat_bytes: int | None = None) -> Array:
    """The bytes of whole frames as [frames, *shape]."""
    stream = design.carried(link)
    beats = unpack(data, stream.datatype.name, stream.lanes, beat_bytes)
    return stream.from_beats(beats).reshape(-1, *link.stream.shape)
