"""From a node to the class that knows its op, under every domain name that has been in use."""

from functools import cache

from leeboard.graph.frozen import FrozenNode
from leeboard.ops.base import Op
from leeboard.support.discovery import classes_in

QONNX_DOMAIN = "qonnx.custom_op.general"
QONNX_DOMAINS = frozenset(
    {QONNX_DOMAIN, "onnx.brevitas", "finn.custom_op.general", "finn", "qonnx.custom_ops.general"}
)
CHANNELS_LAST_DOMAIN = "qonnx.custom_op.channels_last"
HARDWARE_DOMAIN = "finn.custom_op.fpgadataflow"
# For the ops and the layers that neither has, which are in the folder `own`.
OWN_DOMAIN = "leeboard.general"
OWN_HARDWARE_DOMAIN = "leeboard.fpgadataflow"


def base_op_type(op_type: str) -> str:
    """`MVAU` for `MVAU_hls` and `MVAU_rtl`."""
    return op_type.removesuffix("_hls").removesuffix("_rtl")


def custom_op(node: FrozenNode) -> Op | None:
    """The node's op, or None if it is a standard op or one that we do not know."""
    found = op_class(node.domain, node.op_type)
    return found(node) if found else None


@cache
def op_class(domain: str, op_type: str) -> type[Op] | None:
    if domain == CHANNELS_LAST_DOMAIN and op_type in ("Conv", "MaxPool", "BatchNormalization"):
        return _family("qonnx")["MaxPoolNHWC"]
    if domain in QONNX_DOMAINS or domain.startswith(HARDWARE_DOMAIN):
        return _family("qonnx").get(op_type) or _family("finn").get(base_op_type(op_type))
    if domain == OWN_DOMAIN or domain.startswith(OWN_HARDWARE_DOMAIN):
        return _family("own").get(base_op_type(op_type))
    return None


def layer_domain(op_type: str) -> str:
    """The domain of a layer that is not yet specialised: FINN's, if FINN has the layer."""
    return OWN_HARDWARE_DOMAIN if base_op_type(op_type) in _family("own") else HARDWARE_DOMAIN


def custom_op_types() -> set[str]:
    """The name of every qonnx and hardware op, without `_hls` or `_rtl`."""
    return {*_family("qonnx"), *_family("finn"), *_family("own")}


def custom_ops() -> dict[str, type[Op]]:
    """The class of every qonnx and hardware op, by the op's one name."""
    spelt = {**_family("own"), **_family("finn"), **_family("qonnx")}
    return {op.kind_of(name): op for name, op in spelt.items()}


@cache
def _family(folder: str) -> dict[str, type[Op]]:
    classes = classes_in(f"leeboard.ops.{folder}", Op)
    return {name: op for op in classes for name in vars(op).get("op_types", ())}
