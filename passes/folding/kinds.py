"""The kinds of layer that FINN's files name, and what can be set on each."""

from collections.abc import Mapping
from functools import cache

from leeboard.hardware.layers import layer_folders
from leeboard.ops.finn.base import Fold, HardwareOp
from leeboard.ops.finn.elementwise import Elementwise
from leeboard.ops.finn.matrix import VVAU

Attrs = Mapping[str, int | str]
AttrsByNode = Mapping[str, Attrs]

WINDOW = "ConvolutionInputGenerator"
PLUMBING = ("StreamingFIFO", "StreamingDataWidthConverter")
# Retired layers whose work is now done by some of the layers of another kind.
RETIRED = ("StreamingMaxPool", "ChannelwiseOp", "AddStreams", "DownSampler")

# FINN's variants of each kind, the usual one first. Every other kind has `hls` alone.
_STYLES = {
    WINDOW: ("rtl",),
    "FMPadding": ("rtl",),
    "StreamingFIFO": ("rtl",),
    "StreamingDataWidthConverter": ("rtl", "hls"),
    "Thresholding": ("rtl", "hls"),
    "MVAU": ("hls", "rtl"),
    "VVAU": ("hls", "rtl"),
    "ElementwiseAdd": ("hls", "rtl"),
    "ElementwiseSub": ("hls", "rtl"),
    "ElementwiseMul": ("hls", "rtl"),
}


def kind_of(op: HardwareOp) -> str:
    """The op type under its present name, with no `_hls` or `_rtl`."""
    return f"Elementwise{op.function}" if isinstance(op, Elementwise) else op.op_types[0]


def styles_of(kind: str) -> tuple[str, ...]:
    return _STYLES.get(kind, ("hls",))


def style_of(op: HardwareOp) -> str | None:
    """`hls` or `rtl`, once the layer is specialised."""
    suffix = op.node.op_type.rpartition("_")[2]
    return suffix if suffix in ("hls", "rtl") else None


@cache
def kinds_by_spelling() -> dict[str, str]:
    """The kind for each name that FINN has used, in lower case and with no `_Batch`."""
    kinds = {kind.lower(): kind for kind in RETIRED} | {"streamingeltwise": "AddStreams"}
    for op in layer_folders():
        for name in op.op_types:
            kinds[name.lower().removesuffix("_batch")] = (
                name if op is Elementwise else op.op_types[0]
            )
    return kinds


def free_folds(op: HardwareOp) -> tuple[Fold, ...]:
    """The folds that our hardware has: a vector-vector unit takes one tap a cycle."""
    return op.folds[:1] if isinstance(op, VVAU) else op.folds
