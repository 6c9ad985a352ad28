"""What sort of op a node is, whatever its variant or its age."""

from functools import cache

from leeboard.graph.frozen import FrozenNode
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
    return known.op_types[0] if known else base_op_type(op_type)


def is_hardware(node: FrozenNode) -> bool:
    return node.domain.startswith(HARDWARE_DOMAIN)
