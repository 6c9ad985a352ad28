"""Constants as ROMs of 64-bit words, in the layout that `include/rom.hpp` reads."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array

_WORD_BITS = 64
_WORDS_A_LINE = 4


@dataclass(frozen=True, eq=False)
class Rom:
    """`rows` is [rows, lanes], and a kernel reads a row a cycle at each of its `ports`."""

    name: str
    rows: Array
    datatype: Datatype
    storage: str | None = None
    ports: int = 1

    @property
    def words_a_row(self) -> int:
        return row_bits(self.rows.shape[1], self.datatype) // _WORD_BITS

    def pack(self) -> npt.NDArray[np.uint64]:
        bits, lanes = self.datatype.bits, self.rows.shape[1]
        lanes_a_word = _WORD_BITS // bits
        codes = self.rows > 0 if self.datatype.is_bipolar else self.rows
        if lanes <= lanes_a_word:
            rows_a_word = 1 << (lanes_a_word // lanes).bit_length() - 1
            slots = _in_groups(codes.reshape(1, -1), rows_a_word * lanes)
        else:
            slots = _in_groups(codes, lanes_a_word)
        slots &= np.uint64((1 << bits) - 1)
        slots <<= np.arange(slots.shape[1], dtype=np.uint64) * np.uint64(bits)
        return np.asarray(np.bitwise_or.reduce(slots, axis=1))


def row_bits(lanes: int, datatype: Datatype) -> int:
    """The width of the whole words that hold one row."""
    return -(-lanes // max(_WORD_BITS // datatype.bits, 1)) * _WORD_BITS


def initialiser(words: npt.NDArray[np.uint64]) -> bytes:
    """The words as lines of hexadecimal C++ literals."""
    text = np.tile(np.frombuffer(b"0x0000000000000000, ", dtype=np.uint8), (len(words), 1))
    digits = words.astype(">u8").tobytes().hex().encode()
    text[:, 2:-2] = np.frombuffer(digits, dtype=np.uint8).reshape(len(words), -1)
    text[_WORDS_A_LINE - 1 :: _WORDS_A_LINE, -1] = text[-1, -1] = ord("\n")
    return text.tobytes()


def _in_groups(rows: Array, size: int) -> npt.NDArray[np.uint64]:
    """Each row in two's complement, filled up with zeros and cut into groups of `size`."""
    padded = np.zeros((len(rows), -(-rows.shape[1] // size) * size), dtype=np.int64)
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(-1, size).view(np.uint64)
