"""FINN's hardware layers. Each stream has one reader, which takes its datatype and its shape."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leeboard.graph.datatypes import Datatype, named_datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import custom_op, layer_domain
from leeboard.ops.windows import window_count
from leeboard.search.generate.builder import INPUT_DATATYPES, Builder
from leeboard.search.generate.catalog import Make, maker
from leeboard.search.generate.tape import UnfitError
from leeboard.search.generate.tensor import NHWC, Tensor

_CHANNELS = (2, 4, 3, 6, 1, 8, 5, 12)
_WEIGHTS = ("INT2", "INT4", "TERNARY", "UINT2", "BIPOLAR")
_ACTIVATIONS = ("UINT2", "INT2", "BINARY", "INT3", "UINT4", "BIPOLAR")
_WIDEST = 16


def layer(*names: str, image: bool = False, weight: float = 1.0) -> Callable[[Make], Make]:
    ranks = (4,) if image else (2, 4)
    return maker(*names, dialect="hardware", dtypes=("float32",), ranks=ranks, weight=weight)


@layer("MVAU", weight=4)
def matrix_vector(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    width, height = x.dims[-1], x.dims[-1] if g.chance(0.4) else g.choose(_CHANNELS)
    matrix, thresholds, attrs = _dot_product(g, element, width, height)
    attrs |= {"MW": width, "MH": height, "SIMD": _lanes(g, x), "PE": _fold(g, height)}
    _add(g, op_type, [x], [matrix, *thresholds], attrs | {"numInputVectors": x.dims[:-1]})


@layer("Thresholding", weight=2)
def thresholding(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    thresholds, attrs = _activation(g, x.dims[-1], element)
    kept = smallest_datatype(element.min, element.max + 1)
    attrs |= {"weightDataType": kept.name, "numSteps": thresholds.shape[1]}
    _add(g, op_type, [x], [(thresholds, kept)], attrs | _per_channel(g, x, element))


@layer("Requant", weight=0.3)
def requant(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    g.require(not element.is_bipolar)
    real, shape = named_datatype("FLOAT32"), g.choose(((1,), x.dims[-1:]))
    constants = [(_values(g, named_datatype("INT4"), shape) / 4, real) for _ in range(2)]
    attrs = _per_channel(g, x, element) | {"outputDataType": g.choose(("UINT4", "INT8"))}
    _add(g, op_type, [x], constants, attrs)


@layer("StreamingTable", weight=0.3)
def table(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    out = named_datatype(g.choose(_ACTIVATIONS))
    attrs = _per_channel(g, x, element) | {"outputDataType": out.name, "first": g.choose((0, -4))}
    _add(g, op_type, [x], [(_values(g, out, (8,)), out)], attrs)


@layer("StreamingSoftmax", "StreamingNormalise", weight=0.1)
def rows(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    attrs: dict[str, Any] = {"scale": 0.25, "distance_bits": 6}
    if op_type == "StreamingNormalise":
        attrs = {"epsilon": 0.5, "centred": g.choose((1, 0)), "dividend_bits": 70}
    attrs |= {"SIMD": _lanes(g, x), "ifm_dim": x.dims, "inputDataType": element.name}
    _add(g, op_type, [x], [], attrs | {"fraction_bits": 12})


@layer("StreamingMatMul", weight=0.2)
def two_streams(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    g.require(element.bits <= 8)
    right, width, height = named_datatype(g.choose(_WEIGHTS)), x.dims[-1], g.choose(_CHANNELS)
    sums = width * np.outer([element.min, element.max], [right.min, right.max])
    attrs: dict[str, Any] = {"Rows": math.prod(x.dims[:-1]), "MW": width, "MH": height}
    attrs |= {"SIMD": _lanes(g, x), "PE": _fold(g, height), "inputDataType": element.name}
    attrs["weightDataType"] = right.name
    attrs["outputDataType"] = smallest_datatype(sums.min(), sums.max()).name
    _add(g, op_type, [x, _input(g, (1, width, 1, height), right)], [], attrs)[0].layout = NHWC


@layer("ConvolutionInputGenerator", "VVAU", "Pool", image=True)
def windowed(g: Builder, op_type: str) -> None:
    """A sliding window and, where it is depthwise, the layer that reads it."""
    x, element = _stream(g, image=True)
    image, channels, lanes = x.dims[1:3], x.dims[3], _lanes(g, x)
    kernel = tuple(min(g.choose((2, 1, 3)), size) for size in image)
    stride = g.choose(((1, 1), kernel))
    out = tuple(map(window_count, image, kernel, stride))
    attrs: dict[str, Any] = {"ConvKernelDim": kernel, "Stride": stride, "Dilation": (1, 1)}
    attrs |= {"IFMDim": image, "OFMDim": out, "IFMChannels": channels, "SIMD": lanes}
    attrs |= dict.fromkeys(("inputDataType", "outputDataType"), element.name)
    attrs["depthwise"] = int(op_type in ("VVAU", "Pool"))
    windows = _add(g, "ConvolutionInputGenerator", [x], [], attrs)
    if op_type == "Pool":
        attrs = {"KernelSize": kernel, "OutImgDims": out, "Function": "MaxPool"}
        attrs |= dict.fromkeys(("InputDataType", "OutputDataType"), element.name)
        _add(g, op_type, windows, [], attrs | {"Channels": channels, "PE": lanes})
    elif op_type == "VVAU":
        (matrix, kept), thresholds, attrs = _dot_product(g, element, math.prod(kernel), channels)
        attrs |= {"Channels": channels, "PE": lanes, "SIMD": 1, "Kernel": kernel, "Dim": out}
        filters = matrix.T.reshape(channels, 1, *kernel), kept
        _add(g, op_type, windows, [filters, *thresholds], attrs)


@layer("FMPadding", "UpsampleNearestNeighbour", image=True, weight=0.5)
def enlarge(g: Builder, op_type: str) -> None:
    x, element = _stream(g, image=True)
    _, height, width, channels = x.dims
    attrs: dict[str, Any] = {"HI": height, "WI": width, "HO": 2 * height, "WO": 2 * width}
    if op_type == "FMPadding":
        g.require(not element.is_bipolar)
        attrs = {"ImgDim": (height, width), "Padding": [g.choose((1, 0)) for _ in range(4)]}
    attrs |= {"NumChannels": channels, "SIMD": _lanes(g, x), "inputDataType": element.name}
    _add(g, op_type, [x], [], attrs)


@layer("Crop", image=True, weight=0.5)
def crop(g: Builder, op_type: str) -> None:
    x, element = _stream(g, image=True)
    _, height, width, channels = x.dims
    attrs: dict[str, Any] = {"CropNorth": g.choose((height // 2, 0)), "CropSouth": 0, "CropWest": 0}
    attrs |= {"CropEast": g.choose((width // 2, 0)), "ImgDim": (height, width)}
    attrs |= {"NumChannels": channels, "SIMD": _lanes(g, x), "DataType": element.name}
    _add(g, op_type, [x], [], attrs | {"numInputVectors": x.dims[:1]})


@layer("Shuffle", "InnerShuffle", image=True, weight=0.2)
def shuffle(g: Builder, op_type: str) -> None:
    x, element = _stream(g, image=True)
    perm, lanes = (0, 2, 1, 3) if op_type == "Shuffle" else (0, 1, 3, 2), _lanes(g, x)
    shape = [x.dims[axis] for axis in perm]
    g.require(shape[-1] % lanes == 0)
    attrs: dict[str, Any] = {"in_shape": x.dims, "transpose_in_shape": x.dims}
    if op_type == "Shuffle":
        attrs |= {"perm": perm, "transpose_out_shape": shape, "out_shape": shape}
    _add(g, op_type, [x], [], attrs | {"SIMD": lanes, "data_type": element.name})


@layer("StreamingInterpolate", image=True, weight=0.2)
def interpolate(g: Builder, op_type: str) -> None:
    x, element = _stream(g, image=True)
    axis, out = g.choose((1, 2)), smallest_datatype(4 * element.min, 4 * element.max)
    attrs = {"axis": axis, "size": 2 * x.dims[axis], "start": -1, "step": 2, "denominator": 4}
    types = {"inputDataType": element.name, "outputDataType": out.name}
    _add(g, op_type, [x], [], {**attrs, **types, "in_shape": x.dims, "SIMD": _lanes(g, x)})


@layer("GlobalAccPool", image=True, weight=0.5)
@layer("StreamingMaximum", image=True, weight=0.2)
@layer("DuplicateStreams", weight=1.5)
def per_channel(g: Builder, op_type: str) -> None:
    copies = op_type == "DuplicateStreams"
    x, element = _stream(g, image=not copies, indices=copies)
    attrs = _per_channel(g, x, element)
    if copies:
        attrs["NumOutputStreams"] = g.choose((2, 2, 3))
    _add(g, op_type, [x], [], attrs)


@layer("LabelSelect", weight=2)
def label_select(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    labels = x.dims[-1]
    attrs = {"Labels": labels, "PE": _lanes(g, x), "K": min(labels, g.choose((1, 2, 4, 2)))}
    types = {"inputDataType": element.name, "outputDataType": smallest_datatype(0, labels - 1).name}
    _add(g, op_type, [x], [], {**attrs, **types, "numInputVectors": x.dims[:-1]})


@layer("ElementwiseAdd", "ElementwiseMul")
def elementwise(g: Builder, op_type: str) -> None:
    x, left = _stream(g)
    lanes = _lanes(g, x)
    peers = _peers(g, x, lanes, lambda other: other.shape == x.shape)[:1]
    right = (peers[0].datatype if peers else None) or named_datatype(g.choose(_WEIGHTS))
    shape = x.dims if peers else g.choose(((1,), x.dims[-1:]))
    combine = np.add if op_type == "ElementwiseAdd" else np.multiply
    corners = combine.outer([left.min, left.max], [right.min, right.max])
    attrs = {"lhs_dtype": left.name, "rhs_dtype": right.name, "PE": lanes, "lhs_style": "input"}
    attrs |= {"lhs_shape": x.dims, "rhs_shape": shape, "out_shape": x.dims}
    attrs["out_dtype"] = smallest_datatype(corners.min(), corners.max()).name
    attrs["rhs_style"] = "input" if peers else "const"
    _add(g, op_type, [x, *peers], [] if peers else [(_values(g, right, shape), right)], attrs)


@layer("AddStreams", "ChannelwiseOp", weight=0.7)
@layer("StreamingMaxPool", image=True, weight=0.5)
def retired(g: Builder, op_type: str) -> None:
    g.require(g.space.vocabulary.has_retired(op_type))
    x, element = _stream(g, image=op_type == "StreamingMaxPool")
    attrs = _per_channel(g, x, element)
    if op_type == "AddStreams":
        peers = _peers(g, x, attrs["PE"], lambda t: (t.shape, t.datatype) == (x.shape, element))
        attrs["inputDataTypes"] = (element.name,) * 2
        _add(g, op_type, [x, peers[0] if peers else _input(g, x.dims, element)], [], attrs)
    elif op_type == "ChannelwiseOp":
        kept = named_datatype("INT2")
        attrs |= {"Func": "add", "paramDataType": kept.name}
        attrs["outputDataType"] = smallest_datatype(element.min - 2, element.max + 1).name
        _add(g, op_type, [x], [(_values(g, kept, x.dims[-1:]), kept)], attrs)
    else:
        g.require(x.dims[1] % 2 == x.dims[2] % 2 == 0)
        attrs = {"ImgDim": x.dims[1:3], "PoolDim": (2, 2), "NumChannels": x.dims[3]}
        _add(g, op_type, [x], [], attrs | {"dataType": element.name})


@layer("StreamingConcat", "StreamingSplit", weight=0.5)
def partition(g: Builder, op_type: str) -> None:
    x, element = _stream(g)
    lanes, streams = _lanes(g, x), [x]
    attrs: dict[str, Any] = {"SIMD": lanes, "numInputVectors": x.dims[:-1]}
    if op_type == "StreamingSplit":
        g.require(x.dims[-1] > lanes)
        attrs |= {"ChannelsPerStream": (lanes, x.dims[-1] - lanes), "inputDataType": element.name}
    else:
        peers = _peers(g, x, lanes, lambda other: other.shape[:-1] == x.shape[:-1])
        streams += peers[:1] or [_input(g, x.dims, element)]
        attrs["ChannelsPerStream"] = [stream.dims[-1] for stream in streams]
        attrs["inputDataTypes"] = [str(stream.datatype) for stream in streams]
    _add(g, op_type, streams, [], attrs)


@layer("StreamingFIFO", "StreamingDataWidthConverter", weight=1.5)
def plumbing(g: Builder, op_type: str) -> None:
    x, element = _stream(g, indices=True)
    lanes, channels = _lanes(g, x), x.dims[-1]
    attrs: dict[str, Any] = {"dataType": element.name}
    if op_type == "StreamingFIFO":
        attrs |= {"depth": g.choose((2, 32, 1, 300, 2, 40_000)), "normal_shape": x.dims}
        attrs["folded_shape"] = (*x.dims[:-1], channels // lanes, lanes)
    else:
        other = g.one_of([n for n in range(1, channels + 1) if channels % n == 0 and n != lanes])
        attrs |= {"inWidth": lanes * element.bits, "outWidth": other * element.bits}
        attrs["shape"] = x.dims
    _add(g, op_type, [x], [], attrs)


def _free_streams(g: Builder) -> list[Tensor]:
    return [t for t in reversed(g.tensors) if t.lanes and not g.is_read(t)]


def _stream(g: Builder, *, image: bool = False, indices: bool = False) -> tuple[Tensor, Datatype]:
    """A stream that nothing reads yet, or else a new input."""
    for tensor in _free_streams(g):
        fits = (tensor.rank == 4 or not image) and (indices or tensor.dtype == "float32")
        if fits and tensor.datatype and tensor.datatype.bits <= _WIDEST:
            return tensor, tensor.datatype
    last = g.named(g.nodes[-1].outputs[0]) if g.nodes else None
    if last and not last.lanes and last.is_static and last.dtype == "float32":
        # In a graph that is partly converted, a layer reads what the host made.
        g.require(last.rank in ((4,) if image else (2, 4)) and last.dims[0] == 1)
        if not last.datatype or last.datatype.bits > _WIDEST:
            raise UnfitError
        return last, last.datatype
    # An accelerator is one connected design, so only its first layer starts a new stream.
    g.require(not _free_streams(g))
    image = g.chance(0.15) or any(step.maker.ranks == (4,) for step in g.recipe.steps)
    pixels = [g.choose((2, 3, 4, 1)) for _ in range(2)]
    element = named_datatype(g.choose(INPUT_DATATYPES))
    return _input(g, (1, *(pixels if image else ()), g.choose(_CHANNELS)), element), element


def _input(g: Builder, shape: tuple[int, ...], element: Datatype) -> Tensor:
    x = g.input("float32", shape)
    x.datatype, x.layout = element, NHWC if len(shape) == 4 else ("N", "C")
    return x


def _peers(g: Builder, x: Tensor, lanes: int, fits: Callable[[Tensor], bool]) -> list[Tensor]:
    loose = "unmatched-widths" in g.traits
    return [
        other
        for other in _free_streams(g)
        if other is not x and other.dtype == x.dtype and fits(other)
        if other.datatype and other.datatype.bits <= 8 and other.dims[-1] % lanes == 0
        if loose or other.lanes == lanes
    ]


def _fold(g: Builder, size: int) -> int:
    return g.choose([n for n in range(1, size + 1) if size % n == 0])


def _lanes(g: Builder, x: Tensor) -> int:
    """The producer's lanes, unless the graph is one that still lacks its width converters."""
    other, unmatched = _fold(g, x.dims[-1]), g.may("unmatched-widths", 0.7)
    # A pass may remove the host's nodes between two layers.
    earlier = [t.lanes for t in g.tensors if t.lanes and g.producer(x) and not x.lanes]
    if earlier and not unmatched:
        g.require(x.dims[-1] % earlier[-1] == 0)
        return earlier[-1]
    return other if x.lanes is None or unmatched else x.lanes


def _per_channel(g: Builder, x: Tensor, element: Datatype) -> dict[str, Any]:
    attrs = {"NumChannels": x.dims[-1], "PE": _lanes(g, x), "numInputVectors": x.dims[:-1]}
    return {**attrs, "inputDataType": element.name}


def _values(g: Builder, element: Datatype, shape: tuple[int, ...]) -> Array:
    levels = int((element.max - element.min) / element.step) + 1
    return np.random.default_rng(g.byte()).integers(0, levels, shape) * element.step + element.min


def _activation(g: Builder, channels: int, source: Datatype) -> tuple[Array, dict[str, Any]]:
    out = named_datatype(g.choose(_ACTIVATIONS))
    shape = (1 if g.chance(0.2) else channels, int((out.max - out.min) / out.step))
    # Thresholds near zero are the ones that sums of random inputs fall on both sides of.
    near = np.random.default_rng(g.byte()).integers(-8, 9, shape)
    thresholds = np.sort(np.clip(near, source.min, source.max))
    return thresholds, {"outputDataType": out.name, "ActVal": 0 if out.is_bipolar else int(out.min)}


def _dot_product(
    g: Builder, element: Datatype, terms: int, outputs: int
) -> tuple[tuple[Array, Datatype], list[tuple[Array, Datatype]], dict[str, Any]]:
    # Bipolar by bipolar means XNOR to FINN, whose sums have another range.
    kept = named_datatype(g.choose(_WEIGHTS[:-1] if element.is_bipolar else _WEIGHTS))
    matrix = _values(g, kept, (terms, outputs))
    ends = np.stack([matrix * element.min, matrix * element.max])
    tight = smallest_datatype(min(ends.min(0).sum(0).min(), -1), ends.max(0).sum(0).max() + 1)
    g.require(tight.bits <= 22)
    accumulator = named_datatype(f"INT{tight.bits + g.choose((0, 2, 0))}")
    attrs = {"inputDataType": element.name, "weightDataType": kept.name, "binaryXnorMode": 0}
    attrs |= {"accDataType": accumulator.name, "outputDataType": accumulator.name, "ActVal": 0}
    if not g.chance(0.6):
        return (matrix, kept), [], attrs | {"noActivation": 1}
    thresholds, activation = _activation(g, outputs, tight)
    return (matrix, kept), [(thresholds, accumulator)], attrs | activation | {"noActivation": 0}


def _add(
    g: Builder,
    op_type: str,
    streams: Sequence[Tensor],
    constants: Sequence[tuple[Array, Datatype]],
    attrs: dict[str, Any],
) -> list[Tensor]:
    attrs = {key: tuple(v) if isinstance(v, list) else v for key, v in attrs.items()}
    attrs["backend"] = "fpgadataflow"
    domain = layer_domain(op_type)
    op = custom_op(FrozenNode(op_type, (), (), attrs, domain))
    assert isinstance(op, HardwareOp)
    # Before FIFOs are sized, every depth is 2.
    depths = (2, 4, 32, 2, 300) if g.chance(0.6) and op_type != "StreamingFIFO" else (2,)
    attrs["inFIFODepths"] = tuple(g.choose(depths) for _ in op.in_streams)
    attrs["outFIFODepths"] = tuple(g.choose(depths) for _ in op.out_streams)
    inputs = list(streams)
    for array, element in constants:
        inputs.append(g.initializer(array.astype(np.float32)))
        inputs[-1].datatype = element
    made = g.node(op_type, inputs, attrs, domain=domain, outputs=len(op.out_streams))
    for tensor, stream in zip(made, op.out_streams):
        tensor.datatype, tensor.lanes = stream.datatype, stream.lanes
        tensor.layout = streams[0].layout
    return made
