"""The target `dataflow`: what `leeboard build` takes, as limits on the model that it is given.

Its ops come from the catalogue and the layers' specifications. Tests hold it to the compiler.
"""

from leeboard.hardware.layers import layer_specs
from leeboard.invariants.targets.target import Limit, Target
from leeboard.ops.base import Op
from leeboard.ops.catalogue import kinds_with
from leeboard.ops.finn import retired, shell
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.elementwise import Elementwise
from leeboard.ops.registry import custom_ops
from leeboard.ops.traits import Trait

_OPS = custom_ops()
_CONVOLUTIONS = ("Conv", "ConvTranspose", "ConvInteger")
_PRODUCTS = (*_CONVOLUTIONS, "MatMul", "Gemm", "XnorPopcountMatMul", "MatMulInteger")
_STREAMED = ("MatMul", "Einsum")
_WINDOWS = ("MaxPool", "MaxPoolNHWC", "AveragePool", "QuantAvgPool2d", "Im2Col")
_REDUCTIONS = ("GlobalMaxPool", "GlobalAveragePool", "ReduceMean", "ReduceSum", "ReduceMax")
_ALONG_AXIS = ("Concat", "Split", "TopK", "ArgMax")
_BLOCKS = ("DepthToSpace", "SpaceToDepth")
_SELECTIONS = (*_ALONG_AXIS, *_BLOCKS, "Slice", "Gather", "Pad", *kinds_with(Trait.RESIZES))
_QUANTISERS = (
    *kinds_with(Trait.LEVELS),
    "IntQuant",
    "Requantise",
    "QuantizeLinear",
    "DequantizeLinear",
)
_AFFINE = (*kinds_with(Trait.ARITHMETIC), "Neg", "BatchNormalization", "Relu", "Cast")
_RESHAPES = (*kinds_with(Trait.REORDERS), "Dropout", "DebugMarker")
_CURVES = tuple(
    {
        name
        for name in kinds_with(Trait.ELEMENTWISE)
        if not issubclass(_OPS.get(name, Op), HardwareOp)
    }
    - {*_AFFINE, *_QUANTISERS, *_RESHAPES, "FloatQuant"}
)
_ROWS = ("Softmax", "LayerNormalization", "RMSNormalization")
_SPREADS = ("Expand", "Tile")
_QOPERATORS = (
    *("QLinearConv", "QLinearMatMul", "com.microsoft.QGemm"),
    *(f"com.microsoft.QLinear{op}" for op in ("Add", "Mul", "Concat", "Sigmoid", "LeakyRelu")),
    "com.microsoft.QLinearSoftmax",
    *(f"com.microsoft.QLinear{op}" for op in ("AveragePool", "GlobalAveragePool")),
)
# The import lowers these anew, or drops them.
_UPGRADED: tuple[type[Op], ...] = (
    *(retired.StreamingEltwise, retired.ChannelwiseOp, retired.StreamingMaxPool),
    *(retired.DownSampler, shell.IODMA, shell.TLastMarker),
)
_LAYERS = (
    *(name for op in (*layer_specs(), *_UPGRADED) if op is not Elementwise for name in op.op_types),
    *("ElementwiseAdd", "ElementwiseSub", "ElementwiseMul", "StreamingDataflowPartition"),
)

DATAFLOW = Target(
    "dataflow",
    "Leeboard's streaming accelerator",
    (
        *(*_PRODUCTS, "Einsum", *_WINDOWS, *_REDUCTIONS, *_SELECTIONS, *_QUANTISERS),
        *(*_AFFINE, *_RESHAPES, *_CURVES, *_ROWS, *_SPREADS, *_QOPERATORS, *_LAYERS),
    ),
    host="ends",
    limits=(
        Limit(
            static_shapes=True,
            dynamic_batch=True,
            otherwise="refuse",
            why="a stream has a fixed length, so every axis but the batch must be static",
        ),
        Limit(
            tuple(name for name in _PRODUCTS if name not in _STREAMED),
            requires=("quantised-weights", "quantised-input", "constant-operands"),
        ),
        Limit(_STREAMED, requires=("quantised-factors", "quantised-input")),
        Limit(_ROWS, requires=("between-products", "quantised-input")),
        Limit((*_CONVOLUTIONS, *_WINDOWS), max_rank=4, why="windows have one or two dimensions"),
        Limit(("Gemm",), attributes={"transA": (0,)}),
        Limit((*_WINDOWS, *_REDUCTIONS, *_SELECTIONS), requires=("quantised-input",)),
        Limit(("AveragePool",), requires=("equal-windows",)),
        Limit(_AFFINE, requires=("absorbable",)),
        Limit(("Add", "Sub", "Mul"), requires=("one-broadcast", "quantised-operands")),
        Limit(_SPREADS, requires=("broadcast-operand",)),
        Limit(_CURVES, requires=("before-quantiser", "one-source")),
        Limit(("Div",), requires=("one-source",)),
        Limit(_QUANTISERS, requires=("constant-operands",)),
        Limit(("TopK",), requires=("indices-only",), attributes={"largest": (1,)}),
        Limit(("Slice", "Gather"), requires=("regular-pick",)),
        Limit(
            ("Resize", "Upsample"),
            requires=("whole-factors",),
            attributes={"mode": ("nearest", "linear", "bilinear")},
        ),
        Limit(("Pad",), requires=("zero-border",), attributes={"mode": ("constant",)}),
    ),
)
