"""The parts of a kernel's description that thresholds and dot products share between layers."""

from dataclasses import replace

import numpy as np

from leeboard.graph.datatypes import Datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, choice, element, storage
from leeboard.hardware.hls.rom import Rom, row_bits
from leeboard.ops.finn.matrix import DotProductOp, Thresholding

_MULTIPLIERS = {"auto": "AnyMultiplier", "lut": "LutMultiplier", "dsp": "DspMultiplier"}


def with_thresholds(
    kernel: Kernel, op: Thresholding | DotProductOp, thresholds: Array, compared: Datatype
) -> Kernel:
    """Adds what `include/activation.hpp` needs to threshold values of the type `compared`."""
    keys = np.sort(_comparable(thresholds, compared), axis=1)
    kept = smallest_datatype(keys.min(), keys.max())
    per_channel = len(keys) > 1
    rows = keys.reshape(-1, op.pe * keys.shape[1]) if per_channel else keys
    style = "ram_style" if isinstance(op, Thresholding) else "ram_style_thresholds"
    # A bipolar output encodes a count of 0 as -1, and a count of 1 as +1.
    bias = 0 if op.out_type.is_bipolar else op.bias
    added = {"STEPS": keys.shape[1], "BIAS": bias, "PER_CHANNEL": per_channel}
    return replace(
        kernel,
        constants={**kernel.constants, **added},
        types={**kernel.types, "Threshold": element(op, kept)},
        roms=(*kernel.roms, Rom("thresholds", rows, kept, storage(op, style))),
    )


def dot_product_kernel(layer: Layer, tiles: Array, sizes: dict[str, int]) -> Kernel:
    """`tiles` holds the weights, with a row for each cycle of one vector."""
    op = layer.op
    assert isinstance(op, DotProductOp)
    accumulator = op.acc_type if op.has_thresholds else op.out_type
    types = {
        "Input": element(op, op.in_type),
        "Weight": element(op, op.weight_type),
        "Accumulator": element(op, accumulator),
        "Output": element(op, op.out_type),
        "Multiplier": "Xnor" if op.counts_matches else str(choice(op, "resType", _MULTIPLIERS)),
    }
    kernel = Kernel(sizes, types, (Rom("weights", tiles, op.weight_type, storage(op)),))
    if not op.has_thresholds:
        return kernel
    return with_thresholds(kernel, op, layer.constants[1], accumulator)


def rom_widths(layer: Layer) -> dict[str, int]:
    """The bits that a kernel reads in a cycle from its `weights` and its `thresholds`.

    Folding asks this of every option, so the ROMs are not laid out.
    """
    op, widths = layer.op, {}
    if isinstance(op, DotProductOp) and len(op.in_streams) == 1:
        widths["weights"] = row_bits(op.pe * op.simd, op.weight_type)
    if isinstance(op, Thresholding) or (isinstance(op, DotProductOp) and op.has_thresholds):
        thresholds = layer.constants[-1]
        compared = op.in_type if isinstance(op, Thresholding) else op.acc_type
        keys = _comparable(np.array([thresholds.min(), thresholds.max()]), compared)
        lanes = thresholds.shape[1] * (op.pe if len(thresholds) > 1 else 1)
        widths["thresholds"] = row_bits(lanes, smallest_datatype(keys.min(), keys.max()))
    return widths


def _comparable(thresholds: Array, compared: Datatype) -> Array:
    """Integers that compare with a kernel's values as the thresholds do with the real ones."""
    if compared.is_integer:
        whole = np.ceil(thresholds.astype(np.float64))
        return np.asarray(whole.clip(float(compared.min), float(compared.max) + 1), dtype=np.int64)
    codes = thresholds.astype(np.float32).view(np.int32).astype(np.int64)
    return np.where(codes < 0, -(codes & 0x7FFFFFFF), codes)
