"""The parameters of `leeboard_concat`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.rtl.parameters import Parameters, is_twos_complement
from leeboard.ops.finn.plumbing import Concat


def parameters(layer: Layer, op: Concat) -> Parameters:
    return {
        "LANES": op.simd,
        "INPUTS": len(op.parts),
        "BEATS": tuple(channels // op.simd for channels in op.parts),
        "IN_BITS": tuple(each.bits for each in op.in_types),
        "IN_SIGNED": tuple(is_twos_complement(each) for each in op.in_types),
        "IN_BIPOLAR": tuple(each.is_bipolar and each != op.out_type for each in op.in_types),
        "IN_WIDTH": sum(stream.width for stream in op.in_streams),
        "OUT_BITS": op.out_type.bits,
    }
