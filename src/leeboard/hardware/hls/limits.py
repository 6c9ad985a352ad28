"""The widths that Vitis HLS accepts. The Verilog has no such limits."""

from collections.abc import Iterator
from typing import NamedTuple

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.layers import spec_type

MAX_AXI_STREAM_BITS = 4096
MAX_AP_INT_BITS = 8191
MAX_RESHAPED_ARRAY_BITS = 65_536


class Width(NamedTuple):
    """The width of one part of a layer in HLS, and the most that Vitis allows for it."""

    part: str
    bits: int
    limit: int


def excess_widths(design: Design, layer: Layer) -> list[Width]:
    """The parts that are too wide. `layer` is one of the design's, under any folding."""
    return [width for width in _widths(design, layer) if width.bits > width.limit]


def _widths(design: Design, layer: Layer) -> Iterator[Width]:
    ends = (
        ("input", design.links_into(layer), layer.op.in_streams),
        ("output", design.links_from(layer), layer.op.out_streams),
    )
    for side, links, streams in ends:
        for link, stream in zip(links, streams):
            bits = 8 * stream.beat_bytes
            if link.source and link.sink:
                yield Width(f"{side} stream (AP_INT_MAX_W)", bits, MAX_AP_INT_BITS)
            else:
                yield Width(f"{side} AXI stream port", bits, MAX_AXI_STREAM_BITS)
    for name, bits in spec_type(layer.op)(layer).rom_widths().items():
        yield Width(f"ROM of {name}", bits, MAX_RESHAPED_ARRAY_BITS)
