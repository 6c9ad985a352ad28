"""The only way that our passes edit a graph.

A new tensor gets its type from its producer, or from the tensor that it stands for, so a wrong
declaration is hard to write. Each edit records the line of the pass that made it.
"""

import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from leeboard.graph import annotations
from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.from_ir import frozen_node, value_type
from leeboard.graph.frozen import UNKNOWN, TensorType
from leeboard.graph.ir_values import (
    all_values,
    constant_of,
    ir_attribute,
    next_node,
    set_value_type,
)
from leeboard.graph.source_nodes import inherit_source
from leeboard.invariants.matching.provenance import Provenance
from leeboard.ops.base import InvalidNodeError, Op, UnsupportedOpError
from leeboard.ops.catalogue import kind
from leeboard.ops.infer import infer_node, merge_types
from leeboard.ops.registry import custom_op

log = logging.getLogger(__name__)
# The level of `-vvv`: one line for each edit.
REWRITES = 5


class Rewriter:
    """New nodes go before `cursor`, or at the end if it is None."""

    def __init__(self, model: ir.Model) -> None:
        self.model = model
        self.graph = model.graph
        self.cursor = None
        self.edits = 0
        # Why a node that nearly matched was left alone.
        self.declined: dict[ir.Node, str] = {}
        self._names_before = {value: value.name for value in all_values(model.graph) if value.name}
        self._taken = set(self._names_before.values())
        self._taken.update(node.name for node in model.graph.all_nodes() if node.name)
        self._counters: dict[str, int] = {}
        self._successors: dict[ir.Value, ir.Value] = {}
        self._renamed: set[ir.Value] = set()
        self._sources: dict[ir.Value | ir.Node, str] = {}
        self._touched: dict[ir.Node, None] = {}

    @property
    def cursor(self) -> ir.Node | None:
        return self._cursor

    @cursor.setter
    def cursor(self, node: ir.Node | None) -> None:
        # The cursor moves on when its node is removed; new nodes still come from that one.
        self._cursor = self._subject = node

    # Reading

    kind = staticmethod(kind)

    @staticmethod
    def op(node: ir.Node) -> Op | None:
        return custom_op(frozen_node(node))

    @property
    def opset(self) -> int:
        return self.model.opset_imports.get("", 1)

    def derive(self, node: ir.Node) -> list[TensorType]:
        """The types of a node's outputs by its op's signature; unknown where it has none."""
        inputs = {value.name or "": value for value in node.inputs if value is not None}
        types = {name: value_type(value) for name, value in inputs.items()}
        constants = {name: found for name, value in inputs.items() if (found := constant_of(value))}
        try:
            return infer_node(frozen_node(node), types, constants, self.model.opset_imports)
        except UnsupportedOpError:
            return [UNKNOWN] * len(node.outputs)

    # Creating

    def constant(self, array: Array, name: str, datatype: Datatype | None = None) -> ir.Value:
        """A new initializer. `name` is made unique."""
        tensor = ir.tensor(np.asarray(array, order="C"))
        value = ir.Value(
            name=self.unique(name),
            type=ir.TensorType(tensor.dtype),
            shape=ir.Shape(array.shape),
            const_value=tensor,
        )
        self.graph.register_initializer(value)
        self.allow_bare_initializers()
        self.annotate(value, datatype=datatype)
        self._record(value, "constant")
        return value

    def node(
        self,
        op_type: str,
        inputs: Sequence[ir.Value | None],
        attrs: Mapping[str, Any] | None = None,
        *,
        domain: str = "",
        outputs: int = 1,
        name: str | None = None,
    ) -> ir.Node:
        """A new node, named `name` or `op_type_N`, whose outputs have the types that it derives."""
        node = ir.Node(
            domain,
            op_type,
            inputs,
            [ir_attribute(key, value) for key, value in (attrs or {}).items()],
            num_outputs=outputs,
            name=self.unique(name) if name else self.numbered(op_type),
        )
        for index, value in enumerate(node.outputs):
            value.name = self.unique(f"{node.name}_out{index}")
        self.model.opset_imports.setdefault(domain, 1)
        inherit_source(node, self._subject, as_part=True)
        if self.cursor is not None and self.cursor.graph is self.graph:
            self.graph.insert_before(self.cursor, node)
        else:
            self.graph.append(node)
        try:
            derived = self.derive(node)
        except InvalidNodeError:
            # The check after the pass reports it, with the line that made the node.
            derived = [UNKNOWN] * outputs
        for value, found in zip(node.outputs, derived):
            set_value_type(value, found)
            self._record(value, "tensor")
        self._record(node, "node")
        return node

    def apply(
        self, op_type: str, *inputs: ir.Value | Array, domain: str = "", **attrs: Any
    ) -> ir.Value:
        """The output of a new node. An array among the inputs becomes a constant."""
        values = [
            item if isinstance(item, ir.Value) else self.constant(item, f"{op_type}_param")
            for item in inputs
        ]
        return self.node(op_type, values, attrs, domain=domain).outputs[0]

    def unique(self, name: str) -> str:
        """Reserve `name`, or else the first free `name_N`."""
        if name in self._taken:
            return self.numbered(name)
        self._taken.add(name)
        return name

    def numbered(self, stem: str) -> str:
        """Reserve the first free `stem_N`."""
        number = self._counters.get(stem, 0)
        while f"{stem}_{number}" in self._taken:
            number += 1
        self._counters[stem] = number + 1
        self._taken.add(f"{stem}_{number}")
        return f"{stem}_{number}"

    def allow_bare_initializers(self) -> None:
        """Before IR version 4, every initializer had to be an input too."""
        self.model.ir_version = max(self.model.ir_version, 4)

    # Editing

    def replace(self, old: ir.Value, new: ir.Value) -> None:
        """Make every reader of `old` read `new`, which holds the same values; drop what dies.

        A tensor made by this pass takes over the name and the annotations of the old one.
        """
        if old.is_graph_output() and (
            new.is_graph_input() or new.is_graph_output() or (new.graph is not old.graph)
        ):
            new = self.apply("Identity", new)
        inherits = new not in self._names_before and new not in self._renamed
        for use in old.uses():
            if use.node is not new.producer():
                self._touched[use.node] = None
                use.node.replace_input_with(use.idx, new)
        if old.is_graph_output():
            assert old.graph is not None
            outputs = old.graph.outputs
            for index in [index for index, output in enumerate(outputs) if output is old]:
                outputs[index] = new
            inherits = True
        merged = {**annotations.annotations_of(old), **annotations.annotations_of(new)}
        if not new.is_graph_input():
            new.meta[annotations.IR_KEY] = merged
        if inherits:
            self._inherit(old, new)
        self._successors[old] = new
        self._record(new, "replace")
        self.prune(old)

    def succeed(self, old: ir.Node, new: ir.Node | None) -> None:
        """Give `new` the name of the node that it replaced, by which users know the layer."""
        if new is not None and old.graph is None and old.name:
            new.name = old.name
            inherit_source(new, old)

    def set_input(self, node: ir.Node, index: int, value: ir.Value | None) -> None:
        old = node.inputs[index]
        node.replace_input_with(index, value)
        self._record(node, "rewire")
        if old is not None:
            self.prune(old)

    def set_attrs(self, node: ir.Node, **attrs: Any) -> None:
        """Set attributes; None removes one. Setting what is already there is no edit."""
        current = frozen_node(node).attrs
        for name, value in attrs.items():
            if current.get(name) == (tuple(value) if isinstance(value, list) else value):
                continue
            if value is None:
                del node.attributes[name]
            else:
                node.attributes[name] = ir_attribute(name, value)
            self._record(node, f"set {name}")

    def set_op(self, node: ir.Node, op_type: str, domain: str) -> None:
        """Give a node another op type that has the same meaning."""
        if (node.op_type, node.domain) != (
            op_type,
            domain,
        ) or domain not in self.model.opset_imports:
            node.op_type, node.domain = op_type, domain
            self.model.opset_imports.setdefault(domain, 1)
            self._record(node, "retype")

    def declare(self, value: ir.Value, declared: TensorType) -> None:
        if value_type(value) != declared:
            set_value_type(value, declared)
            self._record(value, "declare")

    def annotate(
        self,
        value: ir.Value,
        *,
        datatype: Datatype | None = None,
        layout: annotations.Layout | None = None,
        origin: str | None = None,
    ) -> None:
        given = {
            annotations.DATATYPE: datatype and datatype.name,
            annotations.LAYOUT: layout and annotations.format_layout(layout),
            annotations.ORIGIN: origin,
        }
        for key, text in given.items():
            if text:
                self.set_annotation(value, key, text)

    def set_annotation(self, value: ir.Value, key: str, text: str | None) -> None:
        """Set one annotation; None removes it."""
        entries = {**annotations.annotations_of(value), key: text}
        self.set_annotations(value, {k: v for k, v in entries.items() if v is not None})

    def set_annotations(self, value: ir.Value, entries: Mapping[str, str]) -> None:
        if entries != annotations.annotations_of(value):
            value.meta[annotations.IR_KEY] = dict(entries)
            self._record(value, "annotate")

    def rename(self, names: Mapping[Any, str]) -> None:
        """Rename tensors and nodes all at once, so that names may be traded.

        Whatever else holds a wanted name gives it up, unless it is an input or an output.
        """
        moving = {item: name for item, name in names.items() if item.name != name}
        wanted = {(isinstance(item, ir.Node), name): item for item, name in moving.items()}
        for holder in (*all_values(self.graph), *self.graph) if moving else ():
            rival = wanted.get((isinstance(holder, ir.Node), holder.name or ""))
            if rival is not None and holder not in names:
                is_port = holder in self.graph.inputs or holder in self.graph.outputs
                moving[rival if is_port else holder] = self.numbered(moving[rival])
        for item in moving:
            if isinstance(item, ir.Value) and item.is_initializer():
                item.name = self.unique("renaming")
        for item, name in moving.items():
            item.name = name
            self._taken.add(name)
            self.edits += 1

    def set_interface(
        self, inputs: Sequence[ir.Value] | None = None, outputs: Sequence[ir.Value] | None = None
    ) -> None:
        """Replace the graph's inputs or outputs, and drop what only the old outputs needed."""
        dropped = list(self.graph.outputs)
        for ports, wanted in ((self.graph.inputs, inputs), (self.graph.outputs, outputs)):
            if wanted is not None and list(ports) != list(wanted):
                kept = list(wanted)
                ports.clear()
                ports.extend(kept)
                self.edits += 1
        for value in dropped:
            self.prune(value)

    def prune(self, value: ir.Value) -> None:
        """Remove `value`, if nothing reads it, and then whatever was needed only for it."""
        pending = [value]
        while pending:
            current = pending.pop()
            producer = current.producer()
            if producer is not None and producer.graph is not None:
                self._touched[producer] = None
            if not _is_dead(current):
                if len(uses := current.uses()) == 1:
                    self._touched.update({use.node: None for use in uses})
            elif current.is_initializer() and not current.is_graph_input():
                assert current.graph is not None
                del current.graph.initializers[current.name or ""]
                self.edits += 1
            elif (
                producer is not None
                and producer.graph is not None
                and all(map(_is_dead, producer.outputs))
            ):
                pending.extend(self._remove(producer))

    def decline(self, node: ir.Node, reason: str) -> None:
        """Say why a near match was left alone: the user reads it if the node stays on the host.

        A second line, if there is one, is the remedy.
        """
        self.declined[node] = reason

    def count_edit(self) -> None:
        """Own up to an edit that was made on the model directly."""
        self.edits += 1

    # For the drivers

    def take_touched(self) -> list[ir.Node]:
        """The nodes in or next to an edit since the last call."""
        touched, self._touched = list(self._touched), {}
        return touched

    def provenance(self) -> Provenance:
        live = set(all_values(self.graph))
        matches = {}
        for value, name in self._names_before.items():
            path = []
            while value not in live and value in self._successors:
                path.append(value)
                value = self._successors[value]
            self._successors.update(dict.fromkeys(path, value))
            if value in live and value.name:
                matches[name] = value.name
        sources = {
            item.name: line
            for item, line in self._sources.items()
            if item.name
            and (item in live or (isinstance(item, ir.Node) and item.graph is not None))
        }
        return Provenance(matches, sources)

    def _inherit(self, old: ir.Value, new: ir.Value) -> None:
        name = old.name
        old.name = self.unique("replaced")
        new.name = name
        self._renamed.add(new)
        if not new.is_initializer():
            set_value_type(new, merge_types(value_type(new), value_type(old)))

    def _remove(self, node: ir.Node) -> list[ir.Value]:
        """Take a node out, and return what it and its subgraphs read."""
        assert node.graph is not None
        nodes = [node]
        for attr in node.attributes.values():
            if attr.type == ir.AttributeType.GRAPH and not attr.is_ref():
                nodes.extend(attr.as_graph().all_nodes())
        read = [value for each in nodes for value in each.inputs if value is not None]
        for each in nodes:
            for index in range(len(each.inputs)):
                each.replace_input_with(index, None)
        if node is self.cursor:
            self._cursor = next_node(node)
        node.graph.remove(node)
        self.edits += 1
        return read

    def _record(self, item: ir.Value | ir.Node, action: str) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename == __file__:
            frame = frame.f_back
        line = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        # The line that declared a tensor's type matters more than later ones that wire it up.
        if action not in ("replace", "annotate") or item not in self._sources:
            self._sources[item] = line
        self.edits += 1
        node = item if isinstance(item, ir.Node) else item.producer()
        if node is not None:
            self._touched[node] = None
        log.log(REWRITES, "%s %s (%s)", action, item.name, line)


def _is_dead(value: ir.Value) -> bool:
    return not value.uses() and not value.is_graph_output()
