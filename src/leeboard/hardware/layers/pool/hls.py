"""The HLS kernel of max and average pooling."""

from leeboard.graph.datatypes import smallest_datatype
from leeboard.hardware.design import Layer
from leeboard.hardware.hls.kernel import Kernel, element, unsupported
from leeboard.ops.finn.reductions import Pool


def kernel(layer: Layer) -> Kernel:
    op = layer.op
    assert isinstance(op, Pool)
    if op.function not in ("MaxPool", "QuantAvgPool"):
        raise unsupported(op, f"its Function is {op.function!r}", "use MaxPool or QuantAvgPool")
    maximum = op.function == "MaxPool"
    types = {"Input": element(op, op.in_type), "Output": element(op, op.out_type)}
    total = smallest_datatype(op.in_type.min * op.taps, op.in_type.max * op.taps)
    types["Accumulator"] = element(op, op.in_type if maximum else total)
    sizes = {"WINDOWS": op.out_streams[0].beats, "TAPS": op.taps, "PE": op.pe}
    return Kernel(sizes | {"MAXIMUM": maximum, "SHIFT": 0 if maximum else op.shift}, types)
