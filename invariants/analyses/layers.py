"""The hardware layers of any graph, read once for all the stream rules."""

from leeboard.graph.frozen import FrozenNode
from leeboard.hardware.design import Design, read_layer
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.base import InvalidNodeError
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import op_class
from leeboard.support.cache import Cache

_ops = Cache[HardwareOp | None](4096)


def hardware_layers(snapshot: Snapshot) -> Design:
    """For `Snapshot.memo`. A node whose attributes cannot be read is left to `invalid-node`."""
    scope = snapshot.main
    layers = (
        read_layer(node.label, node, op, scope.constants)
        for node in scope.nodes
        if node.domain and (op := _shared_op(node))
    )
    return Design(scope.graph, tuple(layers))


def _shared_op(node: FrozenNode) -> HardwareOp | None:
    kind = op_class(node.domain, node.op_type)
    if kind is None or not issubclass(kind, HardwareOp):
        return None

    def read() -> HardwareOp | None:
        try:
            op = kind(node)
            # The op keeps these, so a rule that reads them later meets no error.
            _ = op.in_slots, op.folds, op.parameter_types
            streams = (*op.in_streams, *op.out_streams)
            return op if all(min(each.lanes, each.size) > 0 for each in streams) else None
        except (InvalidNodeError, ValueError, IndexError):
            return None

    return _ops.get((node.op_type, tuple(node.attrs.items())), read)
