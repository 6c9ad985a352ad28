"""What Leeboard makes of each setting that a FINN file can give a layer."""

from dataclasses import dataclass, replace
from typing import Any

from leeboard.diagnostics.finding import Severity
from leeboard.hardware.layers import spec_type
from leeboard.hardware.layers.activation import STYLE, STYLES
from leeboard.hardware.parts.kernel import STORAGE
from leeboard.hardware.parts.pipelining import DEPTHS, PIPELINING
from leeboard.ops.catalogue import has, kind
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.finn.image import SlidingWindow
from leeboard.ops.finn.matrix import VVAU, DotProductOp, Thresholding
from leeboard.ops.traits import Trait
from leeboard.passes.folding.kinds import PARALLEL, free_folds, style_of
from leeboard.support.documents import whole_number
from leeboard.support.errors import LeeboardError, suggest


@dataclass(frozen=True)
class Unsupported:
    """A setting that is not applied: a warning if the design then does less than was asked."""

    severity: Severity
    instead: str


CHOICES = {
    "ram_style": tuple(STORAGE),
    "resType": ("auto", "lut", "dsp"),
    STYLE: STYLES,
    PIPELINING: tuple(DEPTHS),
    "preferred_impl_style": ("", "hls", "rtl"),
}
FIFO_SETTINGS = ("inFIFODepths", "outFIFODepths", "inFIFODepth", "outFIFODepth")

_ON_CHIP = "weights are constants in on-chip memory, inside their layer"
_PLACED = Unsupported("note", "ram_style places all of a layer's memories")
_ONE_CLOCK = Unsupported("note", "every layer runs on the one clock")
_UNPLACED = Unsupported("note", "the design is one partition, and is not floorplanned")
_FIXED_IMAGE = Unsupported("warning", "shapes and weights are fixed when the design is built")
_ONE_WINDOW = Unsupported("warning", "at most one window is sent a cycle")
_PIPELINED = Unsupported("note", "thresholds are always searched in a pipeline")

# The value that describes what Leeboard builds, if any does, and what to say of any other.
_OTHERS: dict[str, tuple[object, Unsupported]] = {
    "mem_mode": ("internal_embedded", Unsupported("note", _ON_CHIP)),
    "runtime_writeable_weights": (0, Unsupported("warning", _ON_CHIP)),
    "ram_style_thresholds": ("auto", _PLACED),
    "depth_trigger_bram": (0, _PLACED),
    "depth_trigger_uram": (0, _PLACED),
    "deep_pipeline": (1, _PIPELINED),
    "uniform_thres": (0, _PIPELINED),
    "M": (1, _ONE_WINDOW),
    "dynamic_mode": (0, _FIXED_IMAGE),
    "dynamic_input": (0, _FIXED_IMAGE),
    "pumpedMemory": (0, _ONE_CLOCK),
    "pumpedCompute": (0, _ONE_CLOCK),
    "slr": (-1, _UNPLACED),
    "mem_port": ("", _UNPLACED),
    "partition_id": (0, _UNPLACED),
    "device_id": (0, _UNPLACED),
}
_NAMES = {
    name.lower(): name for name in ("PE", "SIMD", PARALLEL, *CHOICES, *FIFO_SETTINGS, *_OTHERS)
}


def setting_name(written: str) -> str:
    return _NAMES.get(written.strip().lower(), written)


def concerns(op: HardwareOp, name: str) -> bool:
    """Whether a default for all layers is meant for this one."""
    if name == PARALLEL:
        return isinstance(op, SlidingWindow)
    # A VVAU's SIMD counts taps, and that of any other layer channels.
    if name == "SIMD" and isinstance(op, VVAU):
        return False
    if name in ("PE", "SIMD"):
        return any(fold.attribute == name for fold in free_folds(op))
    if name == STYLE:
        return isinstance(op, Thresholding) or (isinstance(op, DotProductOp) and op.has_thresholds)
    return name != "resType" or has(op.node, Trait.PRODUCT)


def read_setting(
    op: HardwareOp, name: str, value: Any, place: object
) -> int | str | Unsupported | None:
    """The attribute to set, or why none is; None where the layer is already as asked."""
    if name in ("PE", "SIMD"):
        return _fold(op, name, value, place)
    if name == PARALLEL:
        return _parallel(op, value, place)
    if name in CHOICES:
        return _choice(op, name, value, place)
    if name not in _OTHERS:
        return Unsupported("warning", f"there is no such setting; {suggest(name, _NAMES.values())}")
    built, otherwise = _OTHERS[name]
    if built in (value, whole_number(value)):
        return None
    if name == "mem_mode" and value not in ("internal_decoupled", "decoupled", "const"):
        return Unsupported("warning", _ON_CHIP)
    return otherwise


def _fold(op: HardwareOp, name: str, value: Any, place: object) -> int | Unsupported | None:
    count = whole_number(value)
    folds = {fold.attribute: fold for fold in op.folds}
    if name not in folds:
        reason = f"{kind(op.node)} layers have {' and '.join(folds)} only"
        return None if count == 1 else Unsupported("warning", reason)
    if count is None:
        raise LeeboardError(
            f"{place}: {name} of {op.node.label} cannot be {value!r}",
            f"choose {name} from {', '.join(map(str, folds[name].legal))}",
        )
    replace(folds[name], value=count).require_legal(op.node.label, f"{place}: ")
    return count


def _parallel(op: HardwareOp, value: Any, place: object) -> int | Unsupported | None:
    wanted = int(value) if isinstance(value, bool) else whole_number(value)
    if wanted not in (0, 1):
        raise LeeboardError(
            f"{place}: {PARALLEL} of {op.node.label} cannot be {value!r}", "give 0 or 1"
        )
    if not isinstance(op, SlidingWindow):
        return Unsupported("warning", "only a sliding window has the choice") if wanted else None
    return wanted


def _choice(op: HardwareOp, name: str, value: Any, place: object) -> str | Unsupported | None:
    word = str(value).strip().lower()
    if word not in CHOICES[name]:
        raise LeeboardError(
            f"{place}: {name} of {op.node.label} cannot be {value!r}",
            suggest(word, filter(None, CHOICES[name])),
        )
    if not concerns(op, name):
        others = "layers with thresholds" if name == STYLE else "matrix units"
        return None if word == "auto" else Unsupported("note", f"only {others} have the choice")
    if name != "preferred_impl_style":
        return word
    if not word or word == style_of(op):
        return None
    if word not in spec_type(op).styles:
        return Unsupported("note", "FINN has no such variant; the layer gets both kinds of code")
    if style_of(op):
        return Unsupported("note", "the layers are already specialised; use a specialisation file")
    return word
