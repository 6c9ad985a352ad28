"""Every maker, and the idioms: runs of ops that real networks have and chance rarely gives."""

import functools
from collections.abc import Callable
from typing import TypeVar

from leeboard.search.generate.builder import Builder
from leeboard.search.generate.space import DIALECTS, DTYPES, RANKS, Dialect, Maker, Space
from leeboard.support.discovery import modules_in

Make = TypeVar("Make", bound=Callable[[Builder, str], object])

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
    "Resize Conv",
    "Conv DepthToSpace",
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
_registered: dict[str, Maker] = {}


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
    by_name = {each.name: each for each in makers}
    runs = [idiom.split() for idiom in _IDIOMS]
    return [tuple(by_name[name] for name in run) for run in runs if by_name.keys() >= set(run)]
