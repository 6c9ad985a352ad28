"""A layer of each kind, of a size that real networks have, for `benchmarks.timing`."""

import numpy as np

from leeboard.graph.datatypes import named_datatype, smallest_datatype
from leeboard.ops.own.rows import root_bits
from tests.layers import make_layer, random_values

IMAGE = (1, 32, 32)


def _values(datatype, *shape):
    return random_values(np.random.default_rng(0), named_datatype(datatype), shape)


def _thresholds(datatype, channels, out_bits):
    return np.sort(_values(datatype, channels, 2**out_bits - 1))


def _requantiser(channels, in_bits):
    rng = np.random.default_rng(0)
    scale = np.ldexp(rng.integers(2**23, 2**24, channels), -15 - in_bits)
    return [scale, rng.integers(-4096, 4096, channels) / 64]


def _unit(op_type, weights, terms, values, weight_type, out_bits, **attrs):
    """With thresholds for `out_bits`, unless that is 0."""
    reach = terms * 2 ** (named_datatype(values).bits + named_datatype(weight_type).bits - 1)
    sums = smallest_datatype(-reach, reach - 1).name
    attrs |= {"inputDataType": values, "weightDataType": weight_type, "accDataType": sums}
    attrs |= {"noActivation": int(not out_bits), "outputDataType": sums}
    if not out_bits:
        return op_type, [weights], attrs
    table = _thresholds(sums, weights.size // terms, out_bits)
    return op_type, [weights, table], attrs | {"outputDataType": f"UINT{out_bits}"}


def mvau(width, height, simd, pe, values, weights, out_bits, **attrs):
    sizes = {"MW": width, "MH": height, "SIMD": simd, "PE": pe}
    matrix = _values(weights, width, height)
    return _unit("MVAU", matrix, width, values, weights, out_bits, **sizes, **attrs)


def _window(**attrs):
    attrs |= {"ConvKernelDim": 3, "IFMDim": 34, "OFMDim": 32}
    attrs |= {"inputDataType": "UINT4", "outputDataType": "UINT4"}
    return "ConvolutionInputGenerator", [], attrs


def _channels(op_type, datatype, *constants, **attrs):
    sizes = {"NumChannels": 64, "PE": 2, "numInputVectors": IMAGE}
    return op_type, constants, sizes | {"inputDataType": datatype} | attrs


def _pixels(op_type, **attrs):
    return op_type, [], {"NumChannels": 16, "SIMD": 4, "inputDataType": "UINT8"} | attrs


def _elementwise(name, out, shape):
    attrs = {"lhs_dtype": "INT8", "rhs_dtype": "INT8", "out_dtype": out, "PE": 4}
    attrs |= dict.fromkeys(("lhs_shape", "out_shape"), (*IMAGE, 32))
    return f"Elementwise{name}", [], attrs | {"rhs_shape": shape}


def _pool(function, shift):
    attrs = {"Channels": 32, "PE": 4, "KernelSize": 2, "OutImgDims": 16, "Function": function}
    return "Pool", [], attrs | {"Size": shift, "InputDataType": "INT8", "OutputDataType": "INT8"}


def _labels(k, pe):
    return "LabelSelect", [], {"Labels": 100, "K": k, "PE": pe, "inputDataType": "INT16"}


def _fifo(depth):
    return "StreamingFIFO", [], {"depth": depth, "folded_shape": (1, 64, 4), "dataType": "INT8"}


def _converter(lanes_in, lanes_out):
    attrs = {"inWidth": 4 * lanes_in, "outWidth": 4 * lanes_out, "shape": (1, 48)}
    return "StreamingDataWidthConverter", [], attrs | {"dataType": "UINT4"}


def _rows(op_type, **attrs):
    sizes = {"SIMD": 1, "ifm_dim": (1, 16, 64), "inputDataType": "INT8", "fraction_bits": 31}
    return op_type, [], sizes | attrs


_PARTS = {"SIMD": 4, "ChannelsPerStream": (16, 48, 32), "numInputVectors": IMAGE}
_CROP = {f"Crop{side}": 2 for side in ("North", "South", "West", "East")}
_DIVIDEND = root_bits(2.0**-10, 64, named_datatype("INT8")) + 32

# By the name of the kind, and then what is timed of it.
CASES = {
    "mvau: 1-bit, 32 x 4": mvau(1024, 64, 32, 4, "BIPOLAR", "BIPOLAR", 1),
    "mvau: 2-bit, 16 x 4": mvau(576, 64, 16, 4, "UINT2", "INT2", 2),
    "mvau: 4-bit in LUTs, 8 x 2": mvau(288, 64, 8, 2, "UINT4", "INT4", 4),
    "mvau: 4-bit packed, 8 x 6": mvau(288, 48, 8, 6, "UINT4", "INT4", 0, resType="dsp"),
    "mvau: 8-bit, 4 x 4": mvau(288, 32, 4, 4, "UINT8", "INT8", 0),
    "mvau: 8-bit in LUTs, 2 x 2": mvau(288, 32, 2, 2, "UINT8", "INT8", 0, resType="lut"),
    "mvau: 8-bit, 100,000 weights": mvau(784, 128, 1, 1, "UINT8", "INT8", 0),
    "vvau: 4-bit, 3 x 2": _unit(
        "VVAU", _values("INT4", 64, 1, 3, 3), 9, "UINT4", "INT4", 4,
        Channels=64, PE=2, SIMD=3, Kernel=3, Dim=16,
    ),
    "matmul: 8-bit, 4 x 2": ("StreamingMatMul", [], {
        "Batches": 1, "Rows": 32, "Heads": 2, "MW": 32, "MH": 32, "SIMD": 4, "PE": 2,
        "inputDataType": "INT8", "weightDataType": "INT8", "outputDataType": "INT21",
    }),
    "thresholding: 20 to 8 bits": _channels(
        "Thresholding", "INT20", _thresholds("INT20", 64, 8), PE=1, numSteps=255,
        weightDataType="INT20", outputDataType="UINT8",
    ),
    "thresholding: float32 to 4 bits": _channels(
        "Thresholding", "FLOAT32", _thresholds("FLOAT32", 1, 4), numSteps=15,
        weightDataType="FLOAT32", outputDataType="UINT4",
    ),
    "requant: 22 to 8 bits": _channels(
        "Requant", "INT22", *_requantiser(64, 22), outputDataType="INT8"
    ),
    "table: 10 bits": _channels(
        "StreamingTable", "INT10", _values("INT8", 1024), first=-512, outputDataType="INT8"
    ),
    "softmax: rows of 64": _rows("StreamingSoftmax", scale=2.0**-4, distance_bits=8),
    "normalise: rows of 64": _rows(
        "StreamingNormalise", epsilon=2.0**-10, centred=1, dividend_bits=_DIVIDEND
    ),
    "sliding_window: 3 x 3": _window(IFMChannels=32, SIMD=4),
    "sliding_window: parallel": _window(IFMChannels=4, SIMD=4, parallel_window=1),
    "upsample: by 2": _pixels("UpsampleNearestNeighbour", HI=32, WI=32, HO=64, WO=64),
    "padding: by 1": _pixels("FMPadding", ImgDim=112, Padding=(1, 1, 1, 1)),
    "crop: by 2": _pixels("Crop", ImgDim=(112, 112), DataType="UINT8", **_CROP),
    "shuffle: 64 x 32, 4 lanes": ("InnerShuffle", [], {
        "SIMD": 4, "data_type": "INT8", "transpose_in_shape": (64, 32), "in_shape": (64, 32),
    }),
    "interpolate: rows by 2": ("StreamingInterpolate", [], {
        "in_shape": (*IMAGE, 32), "axis": 1, "size": 64, "start": -32, "step": 64,
        "denominator": 128, "SIMD": 2, "inputDataType": "UINT8", "outputDataType": "UINT15",
    }),
    "pool: maximum": _pool("MaxPool", 0),
    "pool: average": _pool("QuantAvgPool", 2),
    "global_pool: 64 channels": _channels("GlobalAccPool", "INT8"),
    "global_max: 64 channels": _channels("StreamingMaximum", "INT16"),
    "label_select: top 1, 4 lanes": _labels(1, 4),
    "label_select: top 5": _labels(5, 1),
    "elementwise: sum": _elementwise("Add", "INT9", (*IMAGE, 32)),
    "elementwise: broadcast product": _elementwise("Mul", "INT16", (1, 1, 1, 32)),
    "duplicate: 2 ways": _channels("DuplicateStreams", "INT8", PE=4),
    "split: 3 ways": ("StreamingSplit", [], _PARTS | {"inputDataType": "INT8"}),
    "concat: 3 ways": ("StreamingConcat", [], _PARTS | {"inputDataTypes": ("INT8",) * 3}),
    "width_converter: 1 to 16": _converter(1, 16),
    "width_converter: 8 to 3": _converter(8, 3),
    "fifo: 32 deep": _fifo(32),
    "fifo: 1,000 deep": _fifo(1000),
}  # fmt: skip


def timed_layer(case, **attrs):
    op_type, constants, own = CASES[case]
    return make_layer(op_type, "layer_0", constants, **own | attrs)
