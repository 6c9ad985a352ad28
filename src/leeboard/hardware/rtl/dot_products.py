"""What the MVAU and the VVAU share: timing, parameters and memories of `leeboard_dot_products`."""

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.memories import (
    memory_file,
    memory_path,
    threshold_files,
    threshold_parameters,
)
from leeboard.hardware.rtl.parameters import (
    Parameters,
    choice,
    is_twos_complement,
    number,
    ram_style,
    unsupported,
)
from leeboard.hardware.rtl.pipeline import Pipeline, adder_levels, search_levels
from leeboard.ops.finn.matrix import DotProductOp

_USE_DSP = {"auto": "auto", "dsp": "yes", "lut": "no"}


def dot_pipeline(op: DotProductOp, steps: int) -> Pipeline:
    """Operands, products, the adder tree, the accumulator, thresholds and the queue."""
    search = search_levels(op.out_type) if op.has_thresholds else 0
    return Pipeline(4 + adder_levels(op.simd) + search, steps)


def dot_parameters(layer: Layer, op: DotProductOp, pipeline: Pipeline) -> Parameters:
    if op.counts_matches and (op.in_type.bits, op.weight_type.bits) != (1, 1):
        raise unsupported(
            layer,
            f"it counts matches between {op.in_type} inputs and {op.weight_type} weights",
            "set binaryXnorMode to 0, or use types of one bit",
        )
    result: Parameters = {"THRESHOLD_SETS": 0, "OUT_BITS": op.out_type.bits}
    if op.has_thresholds:
        result = threshold_parameters(layer, op.out_type, op.bias)
    accumulator = _accumulator(op)
    if accumulator.step != 1 or not accumulator.is_integer:
        raise unsupported(layer, f"its sums are {accumulator}", "give them an INT or UINT type")
    return {
        **number(layer, "IN", op.in_type),
        **number(layer, "WEIGHT", op.weight_type),
        "XNOR": op.counts_matches,
        "ACC_BITS": accumulator.bits,
        "ACC_SIGNED": is_twos_complement(accumulator),
        "QUEUE": pipeline.slots,
        "USE_DSP": _USE_DSP[choice(layer, "resType", op.res_type, tuple(_USE_DSP))],
        "RAM_STYLE": ram_style(layer),
        "WEIGHTS": memory_path(layer, "weights"),
        **result,
    }


def dot_memories(layer: Layer, op: DotProductOp) -> dict[str, bytes]:
    """A word of weights holds the SIMD terms of PE 0 lowest; words are in the order of use."""
    matrix: Array = op.matrix(layer.constants[0])
    tiles = matrix.reshape(len(matrix) // op.simd, op.simd, -1, op.pe).transpose(2, 0, 3, 1)
    files = {memory_path(layer, "weights"): memory_file(tiles, op.weight_type, op.pe * op.simd)}
    if op.has_thresholds:
        files |= threshold_files(layer, op.acc_type, op.out_type)
    return files


def _accumulator(op: DotProductOp) -> Datatype:
    """Sums wrap around, so without thresholds no more bits are needed than are sent."""
    return op.acc_type if op.has_thresholds else op.out_type
