"""Every maker and variation, and the runs of ops that networks have and chance rarely gives."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from leeboard.search.generate.builder import Builder
from leeboard.search.generate.space import DIALECTS, DTYPES, RANKS, Dialect, Maker, Space, Variation
from leeboard.support.discovery import modules_in

Make = TypeVar("Make", bound=Callable[[Builder, str], object])
Vary = TypeVar("Vary", bound=Callable[..., Any])

_IDIOMS = (
    "Conv BatchNormalization Relu",
    "Conv Relu MaxPool",
    "Conv Flatten Gemm",
    "Conv Relu Flatten Gemm",
    "Conv Flatten MatMul",
    "MaxPool Reshape/flat Gemm",
    "Conv Mul Add",
    "Conv Relu Conv Add/join",
    "Conv Relu Add/join",
    "Conv Add/join",
    "Relu Conv Add/join",
    "Pad Conv",
    "Pad MaxPool",
    "Resize Conv/same",
    "Conv/same DepthToSpace",
    "GlobalAveragePool Flatten Gemm",
    "Gemm BatchNormalization Relu",
    "MatMul Add Relu",
    "Mul MatMul",
    "Transpose MatMul",
    "Unsqueeze BatchNormalization Squeeze",
    "Sigmoid Mul/join",
    "Sub Div",
    "Mul Add TopK",
    "Mul ArgMax",
    "Softmax ArgMax",
    "Softmax Log",
    "Transpose Relu Transpose/back",
    "Transpose Transpose/back",
    "Cast Cast",
    "Split Concat",
    "Concat Quant",
    "Quant Conv",
    "Relu Quant MaxPool",
    "Quant MatMul Mul Add Quant",
    "Quant Conv BatchNormalization Relu Quant",
    "Quant Gemm Relu Quant",
    "Quant Flatten MatMul",
    "Quant Quant Add/join",
    "BipolarQuant MatMul BatchNormalization BipolarQuant",
    "Quant AveragePool Trunc",
    "Mul Add MultiThreshold",
    "MatMul MultiThreshold",
    "MultiThreshold Mul MatMul",
    "Transpose MultiThreshold Transpose/back",
    "Im2Col MatMul MultiThreshold",
    "MVAU StreamingFIFO MVAU",
    "MVAU LabelSelect",
    "LabelSelect StreamingFIFO",
    "FMPadding ConvolutionInputGenerator MVAU",
    "DuplicateStreams MVAU ElementwiseAdd",
    "DuplicateStreams Thresholding ElementwiseAdd",
)
# Small networks at each stage of a FINN flow.
_NETWORKS = (
    # As Brevitas exports them.
    "Quant Conv BatchNormalization Relu Quant MaxPool",
    "Quant Reshape/flat Gemm BatchNormalization Quant",
    "Quant MatMul/weights Add/channels Relu Quant",
    "Quant ConvTranspose Relu Quant",
    "Quant Resize Conv/same Relu",
    "Quant Conv/same DepthToSpace",
    "Mul/channels Sub/channels BipolarQuant MatMul/weights BatchNormalization",
    "Relu Quant Conv Quant Add/join",
    "Relu Trunc/pool Flatten MatMul/weights",
    "Selu Quant MatMul/weights",
    "Gather/embedding LayerNormalization MatMul/weights Softmax",
    "Quant MatMul/attention Quant",
    # With thresholds for activations, while they are streamlined.
    "MultiThreshold Add/channels Mul/channels Conv Mul/channels Add/channels",
    "Conv Mul/channels Add/channels MultiThreshold Mul/channels MaxPool",
    "Mul/channels MaxPool MultiThreshold Mul/channels Reshape/flat MatMul/weights",
    "MatMul/weights Mul/channels Add/channels Sign MatMul/weights",
    "MultiThreshold Mul/channels twin Add/pair MultiThreshold",
    "MultiThreshold/signed Mul/scalar twin Add/pair",
    "MultiThreshold Mul/channels twin Concat/pair Conv",
    "MultiThreshold Mul/channels Conv/depthwise Mul/channels",
    "MultiThreshold Mul/channels Resize Conv",
    "MatMul/weights Mul/channels Add/channels TopK/labels",
    # With convolutions lowered, and channels last.
    "Transpose/last Im2Col MatMul/weights Transpose/first MultiThreshold",
    "Transpose/first MultiThreshold MaxPool Transpose/last Im2Col",
    "Transpose/first Resize Transpose/last MatMul/weights",
    "Transpose/first Reshape/flat MatMul/weights MultiThreshold",
    "Transpose/first twin Add/pair Transpose/last",
    "Im2Col MatMul/weights MultiThreshold MaxPoolNHWC",
    "MatMul/depthwise MultiThreshold",
    "MatMul/bipolar MultiThreshold",
    "XnorPopcountMatMul MultiThreshold",
    "MultiThreshold QuantAvgPool2d Mul/channels",
    "Flatten/pixel MatMul/weights Add/channels",
    "Flatten/pixel TopK/labels",
    "MultiThreshold Split Sub/pair Abs",
    # Partly in hardware.
    "Thresholding Transpose/first Flatten MVAU",
    "Thresholding Reshape/flat MVAU TopK/labels",
    "Im2Col MVAU MaxPoolNHWC",
    "MVAU Mul/channels Add/channels",
    # In hardware.
    "Thresholding FMPadding ConvolutionInputGenerator MVAU Pool",
    "MVAU MVAU LabelSelect",
    "Thresholding DuplicateStreams MVAU ElementwiseAdd Thresholding",
    "MVAU DuplicateStreams",
    "LabelSelect DuplicateStreams",
    "LabelSelect StreamingFIFO",
    "MVAU StreamingSplit Thresholding StreamingConcat",
)
_registered: dict[str, Maker] = {}
_variations: dict[str, Variation] = {}


def maker(
    *names: str,
    dialect: Dialect = "onnx",
    dtypes: tuple[str, ...] = DTYPES,
    ranks: tuple[int, ...] = RANKS,
    weight: float = 1.0,
) -> Callable[[Make], Make]:
    """Register a function for each name: an op type, or `OpType/variant`."""

    def register(make: Make) -> Make:
        for name in names:
            op_type = name.partition("/")[0]
            _registered[name] = Maker(name, op_type, make, dialect, dtypes, ranks, weight)
        return make

    return register


def variation(
    *traits: str, name: str = "", weight: float = 1.0, attribute: str | None = None
) -> Callable[[Vary], Vary]:
    """Register a function that changes a draft at a node, for spaces that have these traits."""

    def register(vary: Vary) -> Vary:
        called = name or vary.__name__
        _variations[called] = Variation(called, vary, traits, weight, attribute)
        return vary

    return register


@functools.cache
def known_variations() -> list[Variation]:
    modules_in("leeboard.search.generate.variations")
    return [each for _, each in sorted(_variations.items())]


@functools.cache
def known_makers() -> dict[str, Maker]:
    modules_in("leeboard.search.generate.makers")
    return dict(sorted(_registered.items()))


def makers_of(space: Space, dialect: Dialect) -> list[Maker]:
    """QONNX graphs have standard ops too. The user's own ops are in every dialect."""
    wanted = DIALECTS[:2] if dialect == "qonnx" else (dialect,)
    known = [each for each in known_makers().values() if each.dialect in wanted]
    return [
        each
        for each in (*known, *space.extra)
        if space.ops is None or each.op_type in space.ops
        if set(each.dtypes) & set(space.dtypes) and set(each.ranks) & set(space.ranks)
        if "subgraphs" in space.traits or each.op_type not in ("If", "Loop")
    ]


def idioms_of(makers: list[Maker]) -> list[tuple[Maker, ...]]:
    return _runs(_IDIOMS, makers)


def networks_of(makers: list[Maker]) -> list[tuple[Maker, ...]]:
    return _runs(_NETWORKS, makers)


def _runs(texts: tuple[str, ...], makers: list[Maker]) -> list[tuple[Maker, ...]]:
    by_name = {each.name: each for each in makers}
    runs = [text.split() for text in texts]
    return [tuple(by_name[name] for name in run) for run in runs if by_name.keys() >= set(run)]
