"""The parameters and memories of `leeboard_thresholding`."""

from leeboard.hardware.design import Layer
from leeboard.hardware.layers.thresholding.schedule import pipeline
from leeboard.hardware.rtl.memories import threshold_files, threshold_parameters
from leeboard.hardware.rtl.parameters import Parameters, ordered, ram_style
from leeboard.ops.finn.matrix import Thresholding


def parameters(layer: Layer, op: Thresholding) -> Parameters:
    return {
        "PE": op.pe,
        **ordered(op.in_type),
        "QUEUE": pipeline(op).slots,
        "RAM_STYLE": ram_style(layer),
        **threshold_parameters(layer, op.out_type, op.bias),
    }


def memories(layer: Layer, op: Thresholding) -> dict[str, bytes]:
    return threshold_files(layer, op.in_type, op.out_type)
