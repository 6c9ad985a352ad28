"""A model at one moment, with what can be derived from it, each thing at most once."""

from collections.abc import Mapping
from functools import cached_property

from leeboard.graph.frozen import UNKNOWN, FrozenModel, TensorType
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.infer import infer_node, merge_types


class Snapshot:
    def __init__(self, model: FrozenModel) -> None:
        self.model = model
        self.graph = model.graph

    @cached_property
    def types(self) -> Mapping[str, TensorType]:
        """What each producer derives; the declaration fills in only what it leaves unknown."""
        types = dict(self.graph.declared)
        for node in self.graph.nodes:
            try:
                derived = infer_node(node, types, self.graph.constants, self.model.opsets)
            except (InvalidNodeError, UnsupportedOpError):
                continue
            for name, found in zip(node.outputs, derived):
                types[name] = merge_types(found, types.get(name, UNKNOWN))
        return types
