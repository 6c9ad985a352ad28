"""What sort of op a node is, whatever its variant or its age."""

from collections.abc import Iterable, Set
from functools import cache

from leeboard.graph.frozen import FrozenNode
from leeboard.ops.finn.elementwise import Elementwise
from leeboard.ops.finn.rearranging import Reshape
from leeboard.ops.qonnx.channels_last import ChannelsLast
from leeboard.ops.registry import HARDWARE_DOMAIN, base_op_type, op_class

# Ops whose every output is their first input.
PASS_THROUGH = frozenset(
    {"Identity", "StreamingFIFO", "StreamingDataWidthConverter", "DuplicateStreams", "TLastMarker"}
)
# Ops that give the elements of their first input in another arrangement.
MOVING = PASS_THROUGH | {"Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze"}


def kind(node: FrozenNode) -> str:
    """The op type, the same for every variant and old name of one op."""
    return _kind(node.domain, node.op_type) if node.domain else node.op_type


@cache
def _kind(domain: str, op_type: str) -> str:
    known = op_class(domain, op_type)
    # These classes serve several ops; the names of any other class all mean one.
    several = known in (Elementwise, Reshape) or (known is ChannelsLast and op_type != "MaxPool")
    return known.op_types[0] if known and not several else base_op_type(op_type)


def is_hardware(node: FrozenNode) -> bool:
    return node.domain.startswith(HARDWARE_DOMAIN)


def originals(nodes: Iterable[FrozenNode], through: Set[str] = PASS_THROUGH) -> dict[str, str]:
    """For each tensor that only copies another, the first of its line. `nodes` are sorted."""
    found: dict[str, str] = {}
    for node in nodes:
        if node.inputs and kind(node) in through:
            found.update(dict.fromkeys(node.outputs, found.get(node.inputs[0], node.inputs[0])))
    return found
