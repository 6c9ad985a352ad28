"""The kinds of layer that FINN's files name, and what can be set on each."""

from collections.abc import Mapping
from functools import cache

from leeboard.hardware.layers import layer_specs, spec_type
from leeboard.ops.finn.base import Fold, HardwareOp
from leeboard.ops.finn.retired import ChannelwiseOp, DownSampler, StreamingMaxPool

Attrs = Mapping[str, int | str]
AttrsByNode = Mapping[str, Attrs]

WINDOW = "ConvolutionInputGenerator"
PARALLEL = "parallel_window"
PLUMBING = ("StreamingFIFO", "StreamingDataWidthConverter")
# Retired layers whose work is now done by some of the layers of another kind.
RETIRED = ("AddStreams", *(op.op_types[0] for op in (StreamingMaxPool, ChannelwiseOp, DownSampler)))


def style_of(op: HardwareOp) -> str | None:
    """`hls` or `rtl`, once the layer is specialised."""
    suffix = op.node.op_type.rpartition("_")[2]
    return suffix if suffix in ("hls", "rtl") else None


@cache
def kinds_by_spelling() -> dict[str, str]:
    """The kind for each name that FINN has used, in lower case and with no `_Batch`."""
    kinds = {kind.lower(): kind for kind in RETIRED} | {"streamingeltwise": "AddStreams"}
    for op in layer_specs():
        kinds |= {name.lower().removesuffix("_batch"): op.kind_of(name) for name in op.op_types}
    return kinds


def free_folds(op: HardwareOp) -> tuple[Fold, ...]:
    return spec_type(op).free_folds(op)
