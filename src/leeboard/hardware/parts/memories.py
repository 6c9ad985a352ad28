"""The files that `$readmemh` fills the constant memories from."""

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Layer
from leeboard.hardware.host import pack


def memory_path(layer: Layer, what: str) -> str:
    return f"memories/{layer.name}_{what}.mem"


def memory_file(values: Array, element: Datatype, lanes: int) -> bytes:
    """One word of `lanes` elements a line, packed as a beat is."""
    return hex_lines(pack(values, element.name, lanes), lanes * element.bits).tobytes()


def hex_lines(words: Array, bits: int) -> Array:
    """Words of little-endian bytes as rows of characters, each with its newline."""
    digits = -(-bits // 4)
    text = np.frombuffer(words[:, ::-1].tobytes().hex().encode(), dtype=np.uint8)
    lines = np.full((len(words), digits + 1), ord("\n"), dtype=np.uint8)
    lines[:, :digits] = text.reshape(len(words), -1)[:, -digits:]
    return lines
