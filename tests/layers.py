"""Seeded random hardware layers of every kind, their inputs, and designs made of them.

    rng = np.random.default_rng(seed)
    design = design_of([random_layer("mvau", rng, f"mvau_{n}") for n in range(20)])
    inputs = random_inputs(design, rng, frames=3)
    tensors = evaluate(design, inputs)  # the ops' own numpy semantics, by tensor name

Sizes are small, often prime, and rarely a multiple of any machine's vector width.
"""

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import named_datatype, smallest_datatype
from leeboard.graph.frozen import Declaration, FrozenGraph, FrozenModel, FrozenNode, TensorType
from leeboard.hardware.design import read_design, read_layer
from leeboard.hardware.layers import spec_of
from leeboard.hardware.layers.unrolled import UnrolledSpec
from leeboard.hardware.parts.packing import DSP_BLOCKS
from leeboard.hardware.parts.pipelining import DEPTHS
from leeboard.ops.fixed_point import ROUNDINGS
from leeboard.ops.own.rows import root_bits
from leeboard.ops.registry import HARDWARE_DOMAIN, OWN_HARDWARE_DOMAIN, custom_op, layer_domain

NARROW = ("BINARY", "BIPOLAR", "TERNARY", "INT2", "UINT2", "INT3", "UINT4", "INT5", "INT8", "UINT8")
WIDE = ("UINT11", "INT16", "UINT16", "INT21")
WITH_ZERO = tuple(name for name in NARROW + WIDE if name != "BIPOLAR")
RAM_STYLES = ("auto", "block", "distributed", "ultra")


def make_layer(op_type, name, constants=(), reads=None, **attrs):
    """Its tensors are `<name>_in0`, `<name>_out0` and so on, unless it `reads` others."""
    node = FrozenNode(op_type, (), (), attrs, layer_domain(op_type), name)
    op = custom_op(node)
    if any(stream.datatype.bits > 24 for stream in op.out_streams):
        attrs["outputContainer"] = "float64"
    streamed = reads or [f"{name}_in{n}" for n in range(len(op.in_streams))]
    stored = {f"{name}_param{n}": Constant(_contained(each)) for n, each in enumerate(constants)}
    inputs = list(stored)
    for slot, tensor in zip(op.in_slots, streamed):
        inputs.insert(slot, tensor)
    outputs = tuple(f"{name}_out{n}" for n in range(len(op.out_streams)))
    node = node._replace(inputs=tuple(inputs), outputs=outputs)
    return read_layer(name, node, custom_op(node), stored)


def random_layer(kind, rng, name=None, **given):
    """`kind` is one of `KINDS`, which are the folders of `leeboard.hardware.layers`."""
    op_type, constants, attrs = _GENERATORS[kind](rng)
    attrs |= given
    return make_layer(op_type, name or f"{kind}_0", constants, **attrs)


def target(number):
    """Attributes that go through every depth of pipelining and every DSP, as `number` rises."""
    return {"pipelining": [*DEPTHS][(2 - number) % 3], "dsp_block": [*DSP_BLOCKS, ""][number % 4]}


def unrolled_layer(kind, rng, name=None):
    """An `mvau`, `thresholding` or `requant` with its constants built in, and often some zeros."""
    while True:
        op_type, constants, attrs = _GENERATORS[kind](rng)
        attrs.update(ram_style="auto", logic_levels=_pick(rng, 1, 4, 6, 6, 12, 50))
        attrs.update(chained=_pick(rng, 0, 1))
        if kind == "mvau":
            attrs.update(PE=attrs["MH"], SIMD=attrs["MW"], resType="auto")
            if attrs["weightDataType"] != "BIPOLAR":
                kept = rng.random(constants[0].shape) < _pick(rng, 1, 1, 0.5, 0.1)
                constants[0] = constants[0] * kept
        else:
            attrs.update(PE=attrs["NumChannels"], numInputVectors=(1,))
        layer = make_layer(op_type, name or f"{kind}_0", constants, **attrs)
        if layer.op.pe * layer.op.simd <= 150 and isinstance(spec_of(layer), UnrolledSpec):
            return layer


def model_of(layers):
    """Streams that no layer sends are the inputs, and those that none reads are the outputs."""
    sent, read, constants = {}, {}, []
    for layer in layers:
        node = layer.op.node
        for name, stream in layer.reads:
            wide = stream.datatype.is_integer and stream.datatype.bits > 24
            read[name] = sent.get(name, TensorType("float64" if wide else "float32", stream.shape))
        constants += [(node.inputs[slot], each) for slot, each in layer.constants.items()]
        dtype = layer.op.out_dtype(read[layer.reads[0][0]].dtype)
        for name, stream in zip(node.outputs, layer.op.out_streams):
            sent[name] = TensorType(dtype, stream.shape)
    graph = FrozenGraph(
        nodes=tuple(layer.op.node for layer in layers),
        inputs=tuple(Declaration(*entry) for entry in read.items() if entry[0] not in sent),
        outputs=tuple(Declaration(*entry) for entry in sent.items() if entry[0] not in read),
        value_info=tuple(Declaration(*entry) for entry in sent.items() if entry[0] in read),
        initializers=tuple(constants),
    )
    return FrozenModel(graph, {"": 13, HARDWARE_DOMAIN: 1, OWN_HARDWARE_DOMAIN: 1})


def design_of(layers):
    return read_design(model_of(layers))


def random_inputs(design, rng, frames=2):
    """One array [frames, *shape] for each of the design's inputs."""
    streams = [link.stream for link in design.inputs]
    return [random_values(rng, each.datatype, (frames, *each.shape)) for each in streams]


def evaluate(design, inputs):
    """Every link's values as [frames, *shape], by tensor name; integers are int64."""
    tensors = {link.tensor: array for link, array in zip(design.inputs, inputs)}
    for layer in design.layers:
        streamed = [_contained(tensors[link.tensor]) for link in design.links_into(layer)]
        stored = [constant.array for constant in layer.constants.values()]
        frames = [layer.op.execute([*frame, *stored]) for frame in zip(*streamed)]
        for link, results in zip(design.links_from(layer), zip(*frames)):
            exact = np.int64 if link.stream.datatype.is_integer else np.float32
            tensors[link.tensor] = np.stack(results).astype(exact)
    return tensors


def random_values(rng, element, shape):
    """int64 values of a datatype, with its extremes over-represented; float32 for FLOAT32."""
    if not element.is_integer:
        edges = rng.choice([0.0, -0.0, 1.0, -1.5, 1e-42, -1e-42, 3e38, -3e38], shape)
        return np.where(rng.random(shape) < 0.4, edges, rng.normal(size=shape)).astype(np.float32)
    extremes = rng.choice([int(element.min), int(element.max)], shape)
    if element.is_bipolar:
        return extremes
    spread = rng.integers(int(element.min), int(element.max) + 1, shape)
    return np.where(rng.random(shape) < 0.25, extremes, spread)


def _contained(array):
    if array.dtype.kind == "f":
        return array
    return array.astype(np.float32 if np.abs(array).max() <= 2**24 else np.float64)


def _pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _folded(rng):
    """A size, and a number of lanes that divides it."""
    lanes = _pick(rng, 1, 1, 2, 3, 4, 5, 7, 17)
    return lanes * _pick(rng, 1, 1, 2, 3, 5), lanes


def _vectors(rng):
    return _pick(rng, (1,), (1,), (3,), (1, 2, 3), (1, 1, 5))


def _pair(rng, most):
    return tuple(int(n) for n in rng.integers(1, most + 1, 2))


def _activation(rng, channels, low, high, typical):
    """Sorted thresholds in `low..high + 1`, most drawn from `typical`, and their attributes."""
    steps = _pick(rng, 1, 1, 1, 2, 3, 3, 6, 7, 15, 15, 16, 37, 255, 1023, 1100)
    shape = (_pick(rng, 1, channels, channels), steps)
    edges = rng.choice(np.array([low, high + 1], dtype=typical.dtype), shape)
    thresholds = np.sort(np.where(rng.random(shape) < 0.1, edges, rng.choice(typical, shape)))
    bias = _pick(rng, 0, 0, -((steps + 1) // 2), 3)
    out = smallest_datatype(bias, bias + steps).name
    if steps == 1 and rng.random() < 0.5:
        bias, out = _pick(rng, 0, -1), "BIPOLAR"
    return thresholds, {"ActVal": bias, "outputDataType": out}


def _requantiser(rng, channels, typical):
    """A scale, a bias and limits that spread `typical` over some of a datatype, and attributes."""
    out = named_datatype(_pick(rng, "UINT2", "INT5", "UINT8", "INT8", "INT16", "UINT32", "INT32"))
    size, digits = _pick(rng, 1, channels, channels), _pick(rng, 0, 2, 12, 24)
    power = int(np.log2((out.max - out.min) / (np.abs(typical).max() + 1)))
    scale = np.ldexp(rng.integers(-(2**digits), 2**digits + 1, size), power - digits)
    scale = scale if digits else np.ldexp(1.0, power - rng.integers(0, 4, size))
    bias = rng.integers(out.min, out.max, _pick(rng, 1, size)) / _pick(rng, 2, 4, 64)
    inner = np.sort(rng.integers(out.min, out.max + 1, (2, size)), axis=0)
    limits = _pick(rng, inner, *[np.array([[out.min], [out.max]])] * 2).astype(np.float64)
    attrs = {"rounding_mode": _pick(rng, *ROUNDINGS), "ActVal": _pick(rng, 0, 0, -1, 100)}
    return [scale, bias, *limits], attrs | {"outputDataType": out.name}


def _even_thresholds(rng, channels, element, typical):
    """The thresholds of a line in each channel, with the attributes that have it multiply."""
    steps, size = _pick(rng, 16, 31, 200, 255), _pick(rng, 1, channels, channels)
    gaps = 2.0 ** np.ceil(np.log2((np.ptp(typical) + 1) / steps)) * rng.integers(3, 12, (size, 1))
    places = np.ceil(rng.choice(typical, (size, 1)) + gaps / 8 * (np.arange(steps) - steps // 2))
    bias = _pick(rng, 0, -((steps + 1) // 2), 3)
    attrs = {"ActVal": bias, "outputDataType": smallest_datatype(bias, bias + steps).name}
    thresholds = np.clip(places, element.min, element.max + 1).astype(np.int64)
    return thresholds, attrs | {"activation_style": "multiply"}


def _requant(rng):
    channels, pe = _folded(rng)
    element = named_datatype(_pick(rng, *WITH_ZERO, "INT40", "UINT48"))
    constants, attrs = _requantiser(rng, channels, random_values(rng, element, (50,)))
    attrs.update(NumChannels=channels, PE=pe, inputDataType=element.name, narrow=_pick(rng, 0, 1))
    attrs.update(numInputVectors=_vectors(rng), ram_style=_pick(rng, *RAM_STYLES))
    return "Requant", constants[: _pick(rng, 2, 4, 4)], attrs


def _dot_product(rng, terms, outputs):
    """Weights as [terms, outputs], thresholds if any, and the attributes of the arithmetic."""
    values, weights = (named_datatype(_pick(rng, *NARROW, *NARROW, *WIDE)) for _ in range(2))
    xnor = rng.random() < 0.08
    if xnor or rng.random() < 0.1:
        values = weights = named_datatype("BINARY" if xnor else "BIPOLAR")
    matrix = random_values(rng, weights, (terms, outputs))
    if xnor or (values.is_bipolar and weights.is_bipolar):
        low, high, typical = 0, terms, rng.binomial(terms, 0.5, 50)
    else:
        ends = np.stack([matrix * int(values.min), matrix * int(values.max)])
        low, high = int(ends.min(0).sum(0).min()), int(ends.max(0).sum(0).max())
        typical = (random_values(rng, values, (50, terms)) @ matrix).ravel()
    accumulator = smallest_datatype(low, high)
    attrs = {
        "inputDataType": values.name,
        "weightDataType": weights.name,
        "accDataType": accumulator.name,
        "outputDataType": accumulator.name,
        "binaryXnorMode": int(xnor),
        "noActivation": int(rng.random() < 0.4),
        "ram_style": _pick(rng, *RAM_STYLES),
        "resType": _pick(rng, "auto", "lut", "dsp"),
    }
    if attrs["noActivation"]:
        return matrix, [], attrs
    if rng.random() < 0.25:
        constants, activation = _requantiser(rng, outputs, typical)
        return matrix, constants, attrs | activation | {"requantises": 1}
    thresholds, activation = _activation(rng, outputs, accumulator.min, accumulator.max, typical)
    if accumulator.bits < 24 and rng.random() < 0.3:
        thresholds, activation = _even_thresholds(rng, outputs, accumulator, typical)
    return matrix, [thresholds], attrs | activation


def _mvau(rng):
    (width, simd), (height, pe) = _folded(rng), _folded(rng)
    matrix, thresholds, attrs = _dot_product(rng, width, height)
    attrs.update(MW=width, MH=height, SIMD=simd, PE=pe, numInputVectors=_vectors(rng))
    return "MVAU", [matrix, *thresholds], attrs


def _vvau(rng):
    (channels, pe), kernel = _folded(rng), _pair(rng, 3)
    matrix, thresholds, attrs = _dot_product(rng, kernel[0] * kernel[1], channels)
    attrs.update(Channels=channels, PE=pe, Kernel=kernel, Dim=_pair(rng, 3))
    attrs.update(SIMD=_pick(rng, 1, 1, *kernel, kernel[0] * kernel[1]))
    return "VVAU", [matrix.T.reshape(channels, 1, *kernel), *thresholds], attrs


def _thresholding(rng):
    channels, pe = _folded(rng)
    element = named_datatype(_pick(rng, *NARROW, *WIDE, "INT40", "FLOAT32", "FLOAT32", "FLOAT32"))
    low, high = (element.min, element.max) if element.is_integer else (-np.inf, np.inf)
    thresholds, attrs = _activation(rng, channels, low, high, random_values(rng, element, (50,)))
    if element.step == 1 and element.bits < 24 and rng.random() < 0.4:
        typical = random_values(rng, element, (50,))
        thresholds, attrs = _even_thresholds(rng, channels, element, typical)
    kept = smallest_datatype(thresholds.min(), thresholds.max()) if element.is_integer else element
    attrs.update(NumChannels=channels, PE=pe, numSteps=thresholds.shape[1])
    attrs.update(inputDataType=element.name, weightDataType=kept.name)
    return "Thresholding", [thresholds], attrs | {"numInputVectors": _vectors(rng)}


def _table(rng):
    channels, pe = _folded(rng)
    element, out = (named_datatype(_pick(rng, *NARROW, *each)) for each in (["UINT11"], WIDE))
    first, entries = int(element.min) + _pick(rng, 0, 0, 1), _pick(rng, 2**element.bits + 1, 3)
    attrs = {"NumChannels": channels, "PE": pe, "numInputVectors": _vectors(rng), "first": first}
    attrs.update(inputDataType=element.name, outputDataType=out.name)
    attrs.update(ram_style=_pick(rng, *RAM_STYLES))
    return "StreamingTable", [random_values(rng, out, (entries,))], attrs


def _matmul(rng):
    (width, simd), (height, pe) = _folded(rng), _folded(rng)
    left, right = (named_datatype(_pick(rng, *NARROW, *NARROW, *WIDE)) for _ in range(2))
    sums = width * np.outer([left.min, left.max], [right.min, right.max])
    attrs = {name: _pick(rng, 1, 2, 3) for name in ("Batches", "Rows", "Heads")}
    attrs.update(MW=width, MH=height, SIMD=simd, PE=pe, transposed=_pick(rng, 0, 1))
    attrs.update(inputDataType=left.name, weightDataType=right.name)
    attrs.update(outputDataType=smallest_datatype(sums.min(), sums.max()).name)
    attrs.update(ram_style=_pick(rng, *RAM_STYLES), resType=_pick(rng, "auto", "lut", "dsp"))
    return "StreamingMatMul", [], attrs


def _row_layer(rng):
    simd = _pick(rng, 1, 1, 2, 3)
    shape = (*_pick(rng, (1, 12), (2, 9)), simd * _pick(rng, 1, 2, 3, 7, 20))
    element = named_datatype(_pick(rng, *WITH_ZERO, "INT30"))
    attrs = {"SIMD": simd, "ifm_dim": shape, "inputDataType": element.name}
    attrs.update(fraction_bits=_pick(rng, 24, 31, 40), ram_style=_pick(rng, *RAM_STYLES))
    return shape, element, attrs


def _softmax(rng):
    shape, element, attrs = _row_layer(rng)
    bits = max(element.bits - _pick(rng, 0, 0, 1), 1)
    attrs.update(scale=float(np.float32(rng.uniform(1, 30) / 2**bits)), distance_bits=bits)
    mask = rng.random((_pick(rng, 1, 3), shape[-1])) < 0.4
    return "StreamingSoftmax", [mask.astype(np.int64)] * _pick(rng, 0, 1), attrs


def _normalise(rng):
    shape, element, attrs = _row_layer(rng)
    epsilon = float(np.float32(_pick(rng, 0, 1e-3, 1e-5 * 4.0**element.bits, 4.0**element.bits)))
    dividend = root_bits(epsilon, shape[-1], element) + attrs["fraction_bits"] + 1
    attrs.update(epsilon=epsilon, centred=_pick(rng, 0, 1), dividend_bits=dividend)
    return "StreamingNormalise", [], attrs


def _sliding_window(rng):
    kernel, stride, out = _pair(rng, 3), _pair(rng, 3), _pair(rng, 4)
    dilation = _pick(rng, (1, 1), _pair(rng, 3))
    unused = [int(rng.integers(step)) for step in stride]
    if rng.random() < 0.2:
        kernel, out, unused = (1, kernel[1]), (1, out[1]), (0, unused[1])
    image = tuple(
        (o - 1) * s + (k - 1) * d + 1 + u
        for o, s, k, d, u in zip(out, stride, kernel, dilation, unused)
    )
    (channels, simd), element = _folded(rng), _pick(rng, *NARROW, *WIDE)
    attrs = {"ConvKernelDim": kernel, "Stride": stride, "Dilation": dilation}
    attrs.update(IFMDim=image, OFMDim=out, IFMChannels=channels, SIMD=simd)
    attrs.update(depthwise=_pick(rng, 0, 1), inputDataType=element, outputDataType=element)
    if rng.random() < 0.35:
        attrs.update(parallel_window=1, SIMD=simd if attrs["depthwise"] else channels)
    return "ConvolutionInputGenerator", [], attrs | {"ram_style": _pick(rng, *RAM_STYLES)}


def _padding(rng):
    channels, simd = _folded(rng)
    attrs = {"ImgDim": _pair(rng, 5), "Padding": tuple(int(n) for n in rng.integers(0, 3, 4))}
    attrs.update(NumChannels=channels, SIMD=simd, inputDataType=_pick(rng, *WITH_ZERO))
    return "FMPadding", [], attrs


def _crop(rng):
    (channels, simd), (height, width) = _folded(rng), _pair(rng, 4)
    north, south, west, east = (int(n) for n in rng.integers(0, 3, 4))
    image, vectors = (north + height + south, west + width + east), _pick(rng, (1,), (1,), (2,))
    if rng.random() < 0.2:
        image, north, south, vectors = (0, image[1]), 0, 0, _pick(rng, (0,), (1,))
    attrs = {"CropNorth": north, "CropSouth": south, "CropWest": west, "CropEast": east}
    attrs.update(ImgDim=image, NumChannels=channels, SIMD=simd, numInputVectors=vectors)
    return "Crop", [], attrs | {"DataType": _pick(rng, *NARROW, *WIDE)}


def _upsample(rng):
    (channels, simd), (height, width), factors = _folded(rng), _pair(rng, 4), _pair(rng, 3)
    attrs = {"HI": height, "WI": width, "HO": height * factors[0], "WO": width * factors[1]}
    attrs.update(NumChannels=channels, SIMD=simd, inputDataType=_pick(rng, *NARROW, *WIDE))
    return "UpsampleNearestNeighbour", [], attrs


def _shuffle(rng):
    """Its beats hold whole blocks, or lie along the last axis of both sides."""
    shape, lanes = [int(n) for n in rng.integers(1, 4, _pick(rng, 2, 3, 4, 5))], _folded(rng)[1]
    perm = [int(n) for n in rng.permutation(len(shape))]
    if rng.random() < 0.2:
        lanes, shape, perm = int(np.prod(shape)), [3, *shape], [0, *(n + 1 for n in perm)]
    else:
        for axis in {len(shape) - 1, perm[-1]}:
            shape[axis] *= min(lanes, 5)
        lanes = min(lanes, 5)
    attrs = {"SIMD": lanes, "data_type": _pick(rng, *NARROW, *WIDE)}
    attrs.update(transpose_in_shape=tuple(shape), ram_style=_pick(rng, *RAM_STYLES))
    if perm == [*range(len(perm) - 2), len(perm) - 1, len(perm) - 2] and shape[-2] % lanes == 0:
        return "InnerShuffle", [], attrs | {"in_shape": tuple(shape)}
    beats = (1, int(np.prod(shape)) // lanes, lanes)
    return "Shuffle", [], attrs | {"in_shape": beats, "out_shape": beats, "perm": tuple(perm)}


def _interpolate(rng):
    """Half-pixel, asymmetric or aligned corners, by any factor."""
    (channels, simd), axis = _folded(rng), _pick(rng, 1, 2, 2, 3)
    shape = (1, *_pair(rng, 4), channels)
    old, element = shape[axis], named_datatype(_pick(rng, *NARROW, *WIDE))
    new = _pick(rng, 2 * old, 3 * old, 4 * old, old + 1, 2 * old + 3)
    grid = _pick(rng, (old - new, 2 * old, 2 * new), (0, old, new), (0, old - 1 or 1, new - 1))
    attrs = dict(zip(("start", "step", "denominator"), grid), axis=axis, size=new, in_shape=shape)
    out = smallest_datatype(min(element.min, 0) * grid[2], element.max * grid[2])
    attrs.update(inputDataType=element.name, outputDataType=out.name)
    attrs.update(SIMD=simd if axis < 3 else 1, ram_style=_pick(rng, *RAM_STYLES))
    return "StreamingInterpolate", [], attrs


def _pool(rng):
    (channels, pe), kernel = _folded(rng), _pair(rng, 3)
    element = out = named_datatype(_pick(rng, *NARROW, *WIDE))
    function, shift = _pick(rng, "MaxPool", "QuantAvgPool"), _pick(rng, 0, 1, 2, 3)
    if function == "QuantAvgPool":
        taps = kernel[0] * kernel[1]
        out = smallest_datatype(int(element.min) * taps >> shift, int(element.max) * taps >> shift)
    attrs = {"Channels": channels, "PE": pe, "KernelSize": kernel, "OutImgDims": _pair(rng, 3)}
    attrs.update(Function=function, Size=shift, InputDataType=element.name, OutputDataType=out.name)
    return "Pool", [], attrs


def _global_pool(rng):
    channels, pe = _folded(rng)
    attrs = {"NumChannels": channels, "PE": pe, "numInputVectors": (1, *_pair(rng, 5))}
    return "GlobalAccPool", [], attrs | {"inputDataType": _pick(rng, *NARROW, *WIDE)}


def _global_max(rng):
    return "StreamingMaximum", *_global_pool(rng)[1:]


def _label_select(rng):
    labels, pe = _folded(rng)
    attrs = {"Labels": labels, "PE": pe, "K": min(labels, _pick(rng, 1, 1, 2, 3, 5, 7))}
    attrs.update(inputDataType=_pick(rng, *NARROW, *WIDE), numInputVectors=_vectors(rng))
    return "LabelSelect", [], attrs


def _elementwise(rng):
    channels, pe = _folded(rng)
    shape = (*_pick(rng, _vectors(rng), (1, 3, 2)), channels)
    left, right = (named_datatype(_pick(rng, *NARROW, *WIDE)) for _ in range(2))
    name, function = _pick(rng, ("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply))
    constants = _pick(rng, [], [random_values(rng, right, (_pick(rng, 1, channels, channels),))])
    others = constants[0] if constants else np.array([right.min, right.max])
    corners = function.outer(np.array([left.min, left.max]), others)
    attrs = {"lhs_dtype": left.name, "rhs_dtype": right.name, "lhs_shape": shape, "PE": pe}
    spread = tuple(_pick(rng, size, 1) if axis else size for axis, size in enumerate(shape))
    attrs.update(rhs_shape=others.shape if constants else _pick(rng, shape, spread, spread))
    attrs.update(out_shape=shape)
    attrs.update(out_dtype=smallest_datatype(corners.min(), corners.max()).name)
    attrs.update(rhs_style="const" if constants else "input")
    return f"Elementwise{name}", constants, attrs


def _fifo(rng):
    (channels, lanes), vectors = _folded(rng), _vectors(rng)
    attrs = {"depth": _pick(rng, 1, 2, 3, 7, 32, 33, 300), "dataType": _pick(rng, *NARROW, *WIDE)}
    attrs.update(folded_shape=(*vectors, channels // lanes, lanes))
    attrs.update(normal_shape=(*vectors, channels), ram_style=_pick(rng, *RAM_STYLES))
    return "StreamingFIFO", [], attrs


def _width_converter(rng):
    lanes = [int(n) for n in rng.choice([1, 2, 3, 4, 5, 6, 7, 12, 67], 2, replace=False)]
    element = named_datatype(_pick(rng, *NARROW, *WIDE))
    shape = (*_vectors(rng), int(np.lcm(*lanes)) * _pick(rng, 1, 2, 3))
    attrs = {"inWidth": lanes[0] * element.bits, "outWidth": lanes[1] * element.bits}
    return "StreamingDataWidthConverter", [], attrs | {"shape": shape, "dataType": element.name}


def _duplicate(rng):
    channels, pe = _folded(rng)
    attrs = {"NumChannels": channels, "PE": pe, "NumOutputStreams": _pick(rng, 2, 2, 3, 4)}
    attrs.update(inputDataType=_pick(rng, *NARROW, *WIDE), numInputVectors=_vectors(rng))
    return "DuplicateStreams", [], attrs


def _partition(rng):
    simd = _pick(rng, 1, 2, 3, 5)
    parts = tuple(simd * int(n) for n in rng.integers(1, 5, _pick(rng, 2, 2, 3, 4)))
    return {"SIMD": simd, "ChannelsPerStream": parts, "numInputVectors": _vectors(rng)}


def _concat(rng):
    attrs = _partition(rng)
    types = tuple(_pick(rng, *NARROW, *WIDE) for _ in attrs["ChannelsPerStream"])
    types = _pick(rng, types, types, types[:1] * len(types))
    return "StreamingConcat", [], attrs | {"inputDataTypes": types}


def _split(rng):
    return "StreamingSplit", [], _partition(rng) | {"inputDataType": _pick(rng, *NARROW, *WIDE)}


_GENERATORS = {
    "concat": _concat,
    "crop": _crop,
    "duplicate": _duplicate,
    "elementwise": _elementwise,
    "fifo": _fifo,
    "global_max": _global_max,
    "global_pool": _global_pool,
    "interpolate": _interpolate,
    "label_select": _label_select,
    "matmul": _matmul,
    "mvau": _mvau,
    "normalise": _normalise,
    "padding": _padding,
    "pool": _pool,
    "requant": _requant,
    "shuffle": _shuffle,
    "sliding_window": _sliding_window,
    "softmax": _softmax,
    "split": _split,
    "table": _table,
    "thresholding": _thresholding,
    "upsample": _upsample,
    "vvau": _vvau,
    "width_converter": _width_converter,
}
KINDS = tuple(_GENERATORS)
