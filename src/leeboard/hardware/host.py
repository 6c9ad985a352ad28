"""Packing tensors into the beats of an AXI stream, and back. Needs numpy alone.

A tensor is sent in row-major order, `lanes` elements a beat. Lane 0 is in the lowest bits, and
each element takes exactly its datatype's bits: two's complement for INT, 0 and 1 for the -1 and
+1 of BIPOLAR, IEEE 754 for FLOAT32. A beat is padded with zeros to whole bytes, lowest byte first.
On a port that is wider than that, give its width as `beat_bytes`.
"""

from typing import Any

import numpy as np
import numpy.typing as npt

_NAMED_BITS = {"BINARY": 1, "BIPOLAR": 1, "TERNARY": 2, "FLOAT32": 32}


def element_bits(datatype: str) -> int:
    return _NAMED_BITS.get(datatype) or int(datatype.removeprefix("U").removeprefix("INT"))


def pack(
    values: npt.NDArray[Any], datatype: str, lanes: int, beat_bytes: int | None = None
) -> npt.NDArray[np.uint8]:
    """Whole beats of elements as bytes: [beats, bytes a beat]."""
    if beat_bytes:
        beats = pack(values, datatype, lanes)
        return np.pad(beats, ((0, 0), (0, beat_bytes - beats.shape[1])))
    bits = element_bits(datatype)
    word = np.dtype(f"<i{1 << max((bits - 1).bit_length() - 3, 0)}")
    codes: npt.NDArray[Any]
    if datatype == "FLOAT32":
        codes = np.ascontiguousarray(values, dtype="<f4")
    elif datatype == "BIPOLAR":
        codes = (values > 0).astype(word, order="C")
    else:
        codes = values.astype(np.int16 if bits <= 8 else np.int64).astype(word, order="C")
    octets = codes.reshape(-1, 1).view(np.uint8)
    if bits % 8 == 0:
        return np.ascontiguousarray(octets[:, : bits // 8]).reshape(-1, lanes * bits // 8)
    each_bit = np.unpackbits(octets.reshape(-1), bitorder="little").reshape(len(octets), -1)
    return np.packbits(each_bit[:, :bits].reshape(-1, lanes * bits), axis=1, bitorder="little")


def unpack(
    data: npt.NDArray[np.uint8], datatype: str, lanes: int, beat_bytes: int | None = None
) -> npt.NDArray[Any]:
    """The inverse of `pack`: [beats, lanes], as int64, or as float32 for FLOAT32."""
    bits = element_bits(datatype)
    beats = data.reshape(-1, beat_bytes or (lanes * bits + 7) // 8)
    each_bit = np.unpackbits(beats, axis=1, count=lanes * bits, bitorder="little")
    octets = np.packbits(each_bit.reshape(-1, bits), axis=1, bitorder="little")
    words = np.zeros((len(octets), 8), dtype=np.uint8)
    words[:, : octets.shape[1]] = octets
    codes: npt.NDArray[np.int64] = words.view("<i8").reshape(-1, lanes)
    if datatype == "FLOAT32":
        return codes.astype(np.uint32).view(np.float32)
    if datatype == "BIPOLAR":
        return 2 * codes - 1
    if datatype.startswith(("INT", "TERNARY")):
        return (codes << (64 - bits)) >> (64 - bits)
    return codes
