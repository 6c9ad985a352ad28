"""The files that `$readmemh` fills the constant memories from."""

import numpy as np

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Layer
from leeboard.hardware.host import pack
from leeboard.hardware.rtl.parameters import Parameters, is_twos_complement, unsupported

# Each output bit doubles the threshold memory.
_MOST_OUTPUT_BITS = 16
_FLOAT_SIGN = 1 << 31


def memory_path(layer: Layer, what: str) -> str:
    return f"memories/{layer.name}_{what}.mem"


def memory_file(values: Array, element: Datatype, lanes: int) -> bytes:
    """One word of `lanes` elements a line, packed as a beat is."""
    return _hex_lines(pack(values, element.name, lanes), lanes * element.bits).tobytes()


def threshold_parameters(layer: Layer, out: Datatype, bias: int) -> Parameters:
    """Of `leeboard_activation`, for a layer whose last constant is its thresholds."""
    rows, steps = layer.constants[-1].shape
    if not steps.bit_length() <= out.bits <= _MOST_OUTPUT_BITS or not out.is_integer:
        raise unsupported(
            layer,
            f"the count of its {steps} thresholds is sent as {out}",
            f"use the narrowest integer type that holds it, of at most {_MOST_OUTPUT_BITS} bits",
        )
    return {
        "THRESHOLD_SETS": max(rows // layer.op.pe, 1),
        "OUT_BITS": out.bits,
        "BIAS": 0 if out.is_bipolar else bias,
        "THRESHOLDS": memory_path(layer, "thresholds").removesuffix(".mem"),
    }


def threshold_files(layer: Layer, element: Datatype, out: Datatype) -> dict[str, bytes]:
    """A file for each lane and each level of the search tree, as `leeboard_activation` says."""
    lanes, width = layer.op.pe, element.bits + 1
    keys = np.sort(_order_keys(layer.constants[-1], element), axis=1)
    tree = np.full((max(len(keys), lanes), 2**out.bits - 1), 1 << element.bits, dtype=np.int64)
    tree[:, : keys.shape[1]] = keys
    by_lane = tree.reshape(-1, lanes, tree.shape[1]).swapaxes(0, 1)
    files = {}
    for level in range(out.bits):
        gap = 2 ** (out.bits - level)
        words = pack(by_lane[..., gap // 2 - 1 :: gap], f"UINT{width}", 1)
        for lane, lines in enumerate(_hex_lines(words, width).reshape(lanes, -1)):
            files[memory_path(layer, f"thresholds_{lane:05}_{level:02}")] = lines.tobytes()
    return files


def _order_keys(thresholds: Array, element: Datatype) -> Array:
    """For each threshold, the least `leeboard_order_key` of an element that reaches it."""
    if not element.is_integer:
        rounded = thresholds.astype(np.float32)
        rounded = np.where(rounded < thresholds, np.nextafter(rounded, np.float32("inf")), rounded)
        codes = rounded.view(np.uint32).astype(np.int64)
        keys = np.where(codes > _FLOAT_SIGN, 2 * _FLOAT_SIGN - 1 - codes, codes | _FLOAT_SIGN)
        return np.where(np.isnan(thresholds), 2 * _FLOAT_SIGN, keys)
    lowest = -(2 ** (element.bits - 1)) if is_twos_complement(element) else element.min
    keys = np.ceil((np.ceil(thresholds.astype(np.float64)) - lowest) / element.step)
    return np.asarray(np.fmax(np.fmin(keys, 2.0**element.bits), 0), dtype=np.int64)


def _hex_lines(words: Array, bits: int) -> Array:
    """Words of little-endian bytes as rows of characters, each with its newline."""
    digits = -(-bits // 4)
    text = np.frombuffer(words[:, ::-1].tobytes().hex().encode(), dtype=np.uint8)
    lines = np.full((len(words), digits + 1), ord("\n"), dtype=np.uint8)
    lines[:, :digits] = text.reshape(len(words), -1)[:, -digits:]
    return lines
