"""Other settings for a node: padding, strides, axes, flags, folding and FIFO depths."""

from collections.abc import Callable
from functools import partial
from typing import Any

from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait
from leeboard.search.generate.catalog import variation
from leeboard.search.generate.draft import Draft

_FLAGS = ("transA", "keepdims", "largest", "signed", "narrow", "count_include_pad")


def _pads(d: Draft, node: FrozenNode, old: tuple[int, ...]) -> tuple[int, ...]:
    """None, even, or on one side or one axis alone; never a whole window of padding."""
    form, half, side = d.integer(0, 5), len(old) // 2, d.integer(0, len(old) - 1)
    kernel = node.attrs.get("kernel_shape") or node.attrs.get("kernel_size") or (2,) * half
    forms = (
        [0] * len(old),
        [1] * len(old),
        [int(n == side) for n in range(len(old))],
        [int(n % half == side % half) for n in range(len(old))],
        [int(n >= half) for n in range(len(old))],
        [int(n < half) for n in range(len(old))],
    )
    datatype = d[node.inputs[0]].datatype
    d.require(not (node.domain and datatype and datatype.is_bipolar))
    d.require(not node.attrs.get("ceil_mode"))
    return tuple(min(pad, kernel[n % half] - 1) for n, pad in enumerate(forms[form]))


def _steps(d: Draft, node: FrozenNode, old: Any) -> tuple[int, ...]:
    d.require(isinstance(old, tuple) and not node.attrs.get("ceil_mode"))
    d.require("auto_pad" not in node.attrs)
    return tuple(d.choose((1, 2, 2, 3)) for _ in old)


def _axis(d: Draft, node: FrozenNode, old: int) -> int:
    """The same axis counted from the other end, or another."""
    rank = d[node.inputs[0]].rank
    d.require(rank and kind(node) != "LayerNormalization" and not has(node, Trait.QUANTISER))
    mirrored = old + rank if old < 0 else old - rank
    return mirrored if d.chance(0.4) or kind(node) == "Gather" else d.integer(-rank, rank - 1)


def _perm(d: Draft, _: FrozenNode, old: tuple[int, ...]) -> tuple[int, ...]:
    inverse = tuple(map(old.index, range(len(old))))
    tuples = sorted(each for each in d.space.favoured if isinstance(each, tuple))
    named = [each for each in tuples if sorted(each) == sorted(old)]
    return d.choose((inverse, (*old[:-2], *old[:-3:-1]), (old[0], *d.shuffled(old[1:])), *named))


_SETTINGS: dict[str, Callable[[Draft, FrozenNode, Any], Any]] = {
    "pads": _pads,
    "pad_amount": _pads,
    "strides": _steps,
    "stride": _steps,
    "dilations": _steps,
    "axis": _axis,
    "perm": _perm,
    "rounding_mode": lambda d, _node, _old: d.choose(("ROUND", "FLOOR", "CEIL")),
    **dict.fromkeys(("alpha", "beta"), lambda d, _node, _old: d.choose((1.0, 0.5, 2.0))),
    **dict.fromkeys(_FLAGS, lambda _d, _node, old: 1 - old),
}


def _other_setting(name: str, d: Draft, node: FrozenNode) -> None:
    d.require(name in node.attrs and not is_hardware(node))
    value = _SETTINGS[name](d, node, node.attrs[name])
    d.require(value != node.attrs[name])
    d.change(node, attrs={**node.attrs, name: value})


for _name in _SETTINGS:
    _weight = 4 if _SETTINGS[_name] in (_pads, _axis, _perm) else 1.5
    variation(name=f"other {_name}", weight=_weight, attribute=_name)(
        partial(_other_setting, _name)
    )


@variation(weight=1.5, attribute="transB")
def transposed_weights(d: Draft, node: FrozenNode) -> None:
    """The same product, with its matrix stored the other way round."""
    d.require(kind(node) == "Gemm" and node.inputs[1] in d.graph.constants)
    matrix = d.constant(d.graph.constants[node.inputs[1]].array.T.copy())
    d.change(d.rewire(node, 1, matrix), attrs={**node.attrs, "transB": 1 - node.attrs["transB"]})


@variation(weight=2, attribute="pads")
def automatic_padding(d: Draft, node: FrozenNode) -> None:
    """Mostly with a stride, where the padding depends on the image's size too."""
    kernel = node.attrs.get("kernel_shape", ())
    d.require(kind(node) == "Conv" and max(kernel, default=1) > 1)
    d.require(set(node.attrs.get("dilations", ())) <= {1})
    mode, stride = d.choose(("SAME_UPPER", "SAME_LOWER", "VALID")), d.choose((2, 2, 3, 1))
    attrs = {key: value for key, value in node.attrs.items() if key != "pads"}
    strides = tuple(min(stride, taps) for taps in kernel)
    d.change(node, attrs={**attrs, "auto_pad": mode, "strides": strides})


@variation(weight=1.5)
def other_window(d: Draft, node: FrozenNode) -> None:
    """A pool whose windows tile the image, overlap, are not square, or leave a remainder."""
    d.require(has(node, Trait.POOL) and "auto_pad" not in node.attrs)
    kernel = tuple(d.choose((2, 2, 3, 1)) for _ in node.attrs["kernel_shape"])
    x = d[node.inputs[0]]
    sizes = x.dims[1:-1] if has(node, Trait.CHANNELS_LAST) else x.dims[2:]
    d.require(all(k <= size for k, size in zip(kernel, sizes)))
    tiles = not d.chance(0.3)
    attrs = {"kernel_shape": kernel, "pads": (0, 0) * len(kernel)}
    attrs["strides"] = kernel if tiles else (1,) * len(kernel)
    ceil = {"ceil_mode": int(tiles and d.chance(0.4))} if has(node, Trait.MAXIMUM) else {}
    d.change(node, attrs={**node.attrs, **attrs, **ceil})


@variation("unmatched-widths", weight=6)
def other_folding(d: Draft, node: FrozenNode) -> None:
    op = custom_op(node)
    # A depthwise window and its reader agree on an order, which no converter could mend.
    folds = op.folds if isinstance(op, HardwareOp) and op.in_streams[0].taps == 1 else ()
    d.require(not node.attrs.get("depthwise"))
    fold = d.one_of(folds)
    value = d.one_of([each for each in fold.legal if each != fold.value])
    d.change(node, attrs={**node.attrs, fold.attribute: value})


@variation(weight=6)
def other_depths(d: Draft, node: FrozenNode) -> None:
    name = d.one_of([each for each in ("outFIFODepths", "inFIFODepths") if each in node.attrs])
    depths = tuple(d.choose((2, 4, 32, 300)) for _ in node.attrs[name])
    d.change(node, attrs={**node.attrs, name: depths})


@variation(weight=4)
def other_choice(d: Draft, node: FrozenNode) -> None:
    """Another of the values that the installed FINN lists for a setting that the pass names."""
    d.require(is_hardware(node))
    listed = d.space.vocabulary.choices(node)
    words = [name for name in listed if all(isinstance(each, str) for each in listed[name])]
    name = d.one_of([each for each in words if each in d.space.favoured and each not in node.attrs])
    d.change(node, attrs={**node.attrs, name: d.choose(listed[name])})


@variation("omitted-defaults", weight=2)
def left_out(d: Draft, node: FrozenNode) -> None:
    """An attribute at its default, by not being there."""
    d.require(not node.domain and kind(node) != "Concat" and not has(node, Trait.QUANTISER))
    name = d.one_of([each for each in node.attrs if each in _SETTINGS])
    d.change(node, attrs={key: value for key, value in node.attrs.items() if key != name})
