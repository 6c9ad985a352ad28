"""One graph of a model (the main one, a subgraph or a function's body) with its derived types."""

import math
from collections import ChainMap
from collections.abc import Hashable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import Datatype
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenNode, RawAttribute, TensorType
from leeboard.graph.traversal import sorted_nodes
from leeboard.invariants import control_flow
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has
from leeboard.ops.functions import MAX_NESTING, Functions, bound_body, called_function
from leeboard.ops.infer import constant_value, infer_node, merge_types, mistyped_constant
from leeboard.ops.ranges.site import Summary, is_numeric, summary
from leeboard.ops.registry import op_class
from leeboard.ops.traits import Trait

# qonnx's transformations write nodes for this opset, whichever one the model imports.
_LENIENT_OPSET = 11
_MOST_NODES = 1_000_000


@dataclass
class ScopeTree:
    """What the scopes of one model share. A function has a scope for each distinct call."""

    functions: Functions
    scopes: list["Scope"] = field(default_factory=list)
    calls: dict[Hashable, "Scope | None"] = field(default_factory=dict)
    depth: int = 0


class Scope:
    """One graph with its inferred types. `types` and `constants` include the outer graphs'.

    `derived` is what each tensor's producer makes it, and `types` is that, with whatever it leaves
    unknown taken from the declaration. `where` is empty for the main graph, and otherwise ends a
    message: " in else_branch of If_0".
    """

    def __init__(
        self,
        graph: FrozenGraph,
        opsets: Mapping[str, int],
        tree: ScopeTree,
        where: str = "",
        parent: "Scope | None" = None,
        handed: Sequence[TensorType] = (),
    ) -> None:
        self.graph, self.opsets, self.where, self.parent = graph, opsets, where, parent
        self._tree = tree
        self._owners = {
            id(node)
            for node in graph.nodes
            if node.attrs and not op_class(node.domain, node.op_type) and node.subgraphs
        }
        self.derived: dict[str, TensorType] = {}
        self.unsupported: list[FrozenNode] = []
        # These three are by the `id` of a node.
        self.invalid: dict[int, InvalidNodeError] = {}
        # Nodes in the form of a later opset than the imported one.
        self.anachronisms: dict[int, FrozenNode] = {}
        # The bodies that a node owns or calls, by attribute.
        self.children: dict[int, dict[str, Scope]] = {}
        self._inner_nodes: dict[int, float] = {}
        self.types: MutableMapping[str, TensorType] = dict(graph.declared)
        self.constants: MutableMapping[str, Constant] = dict(graph.constants)
        if parent is not None:
            own = {name: graph.declared.get(name, UNKNOWN) for name in graph.defined}
            self.types = ChainMap(own, parent.types)
            self.constants = ChainMap(self.constants, parent.constants)
        for name, constant in graph.initializers:
            self._derive(name, TensorType(constant.dtype, constant.shape))
        for (name, _), given in zip(graph.fed_inputs, handed):
            self._derive(name, given)
        tree.scopes.append(self)
        tree.depth += 1
        for node in self.nodes:
            self._visit(node)
        tree.depth -= 1
        # How many nodes it stands for, with each body counted at each of its calls.
        self.expanded: float = len(graph.nodes) + sum(self._inner_nodes.values())

    @cached_property
    def nodes(self) -> Sequence[FrozenNode]:
        """The nodes in an order that can run, whatever the file's; those on a cycle come last."""
        return sorted_nodes(self.graph) if self.early_reads else self.graph.nodes

    @cached_property
    def early_reads(self) -> list[tuple[FrozenNode, str]]:
        """Each read of a tensor that only a later node produces."""
        graph = self.graph
        pending = graph.producers.keys() - graph.constants.keys() - dict(graph.inputs).keys()
        early = []
        for node in graph.nodes:
            reads = self.reads(node)
            if not pending.isdisjoint(reads):
                early += [(node, name) for name in dict.fromkeys(reads) if name in pending]
            pending.difference_update(node.outputs)
        return early

    @cached_property
    def cycles(self) -> list[list[str]]:
        """Each set of tensors that depend on one another."""
        if not self.early_reads:
            return []
        import networkx as nx

        flow: nx.DiGraph[str] = nx.DiGraph()
        for name, node in self.graph.producers.items():
            flow.add_edges_from((read, name) for read in node.reads)
        components = [sorted(each) for each in nx.strongly_connected_components(flow)]
        return [each for each in components if len(each) > 1 or flow.has_edge(each[0], each[0])]

    @property
    def output_types(self) -> list[TensorType]:
        return [self.type_of(name) for name, _ in self.graph.outputs]

    def mistyped_constant(self, node: FrozenNode) -> tuple[str, str] | None:
        """The constant that makes a node invalid by its dtype alone, and the dtype it needs."""
        declared = self.graph.declared
        given = {
            name: merge_types(declared.get(name, UNKNOWN), self.type_of(name))
            for name in node.reads
        }
        return mistyped_constant(node, given, self.constants, self.opsets)

    @cached_property
    def dynamic_dims(self) -> frozenset[str]:
        """The names of the dims whose size the model's caller chooses."""
        shapes = [declared.shape or () for _, declared in self._tree.scopes[0].graph.fed_inputs]
        return frozenset(dim for shape in shapes for dim in shape if isinstance(dim, str))

    @cached_property
    def misdeclared(self) -> list[tuple[str, TensorType, TensorType]]:
        """Each tensor that is not declared just as it is derived: name, derived and declared."""
        declared = self.graph.declared
        return [
            (name, derived, declared[name])
            for name, derived in self.derived.items()
            if declared.get(name, derived) != derived
        ]

    def type_of(self, name: str) -> TensorType:
        return self.types.get(name, UNKNOWN)

    def stepped_datatype(self, name: str) -> Datatype | None:
        """The tensor's annotated datatype, if that is of integers or of fixed point."""
        datatype = declared_datatype(self.graph, name)
        return datatype if datatype and datatype.step else None

    def summary_of(self, name: str) -> Summary | None:
        """The extremes of a tensor, if it is a constant that holds numbers."""
        constant = self.constants.get(name)
        return summary(constant) if constant is not None and is_numeric(constant) else None

    def reads(self, node: FrozenNode) -> tuple[str, ...]:
        """The tensors that the node reads, perhaps with an empty name; faster than `node.reads`."""
        return node.reads if id(node) in self._owners else node.inputs

    def excess_of(self, node: FrozenNode) -> str | None:
        """Why the node's bodies are too much to run, if they are."""
        count = self._inner_nodes.get(id(node), 0)
        if count == math.inf:
            return f"it nests graphs more than {MAX_NESTING} deep"
        return f"it expands to over {_MOST_NODES:,} nodes" if count > _MOST_NODES else None

    def opsets_of(self, node: FrozenNode) -> Mapping[str, int]:
        """The imported opsets; for an anachronism, the one that it was written for."""
        return {"": _LENIENT_OPSET} if id(node) in self.anachronisms else self.opsets

    def defines(self, name: str) -> bool:
        """Whether this graph, or one around it, defines the tensor."""
        return name in self.graph.defined or (self.parent is not None and self.parent.defines(name))

    def describe(self, name: str) -> str:
        """What to call a tensor in a message: "input x", "constant w", "output of Relu_0"."""
        producer = self.graph.producers.get(name)
        if producer is None:
            role = "constant" if name in self.constants else "input"
            return f"{role} {name}{self.where}"
        if producer.name and len(producer.outputs) == 1:
            return f"output of {producer.name}{self.where}"
        return f"output {name} of {producer.name or producer.op_type}{self.where}"

    def operands(self, node: FrozenNode) -> str:
        """A node's inputs with their types, for a message."""
        shown = [f"{name} ({self.type_of(name)})" for name in node.inputs if name]
        return ", ".join([*shown[:6], "..."] if len(shown) > 6 else shown) or "no input"

    def _derive(self, name: str, found: TensorType) -> None:
        self.derived[name] = found
        declared = self.graph.declared.get(name, found)
        self.types[name] = found if found == declared else merge_types(found, declared)

    def _visit(self, node: FrozenNode) -> None:
        try:
            derived = self._infer(node)
        except InvalidNodeError as error:
            self.invalid[id(node)] = InvalidNodeError(node, error.problem)
        except UnsupportedOpError:
            self.unsupported.append(node)
        else:
            for name, found in zip(node.outputs, derived):
                if name:
                    self._derive(name, found)
            if node.op_type == "Constant" and (value := constant_value(node)) is not None:
                self.constants[node.outputs[0]] = value

    def _infer(self, node: FrozenNode) -> Sequence[TensorType]:
        if self._tree.functions and called_function(node, self._tree.functions):
            return self._call(node)
        if id(node) in self._owners:
            return self._enter(node)
        # In a function that nobody calls, an attribute may still refer to the caller's.
        if self.where and any(type(value) is RawAttribute for value in node.attrs.values()):
            return ()
        try:
            return infer_node(node, self.types, self.constants, self.opsets)
        except InvalidNodeError:
            if node.domain or not self.is_qonnx or self.opsets[""] >= _LENIENT_OPSET:
                raise
            with suppress(InvalidNodeError):
                derived = infer_node(node, self.types, self.constants, {"": _LENIENT_OPSET})
                self.anachronisms[id(node)] = node
                return derived
            raise

    @cached_property
    def is_qonnx(self) -> bool:
        """Whether the graph has custom ops. FINN never loads the whole of one in a runtime."""
        return any(op_class(node.domain, node.op_type) for node in self.graph.nodes)

    def _given(self, node: FrozenNode) -> list[TensorType]:
        if self._tree.depth > MAX_NESTING:
            self._inner_nodes[id(node)] = math.inf
            raise InvalidNodeError(node, f"it is nested more than {MAX_NESTING} graphs deep")
        return [self.type_of(name) for name in node.inputs]

    def _enter(self, node: FrozenNode) -> Sequence[TensorType]:
        given = self._given(node)
        known = has(node, Trait.CONTROL_FLOW)
        handed = control_flow.body_inputs(node, given, self.opsets.get("", 9)) if known else []
        keys = {id(value): key for key, value in node.attrs.items()}
        bodies = self.children[id(node)] = {}
        for place, graph in enumerate(node.subgraphs):
            key = keys.get(id(graph), f"subgraph {place}")
            where = f" in {key} of {node.label}{self.where}"
            bodies[key] = Scope(graph, self.opsets, self._tree, where, self, handed)
        self._inner_nodes[id(node)] = sum(body.expanded for body in bodies.values())
        if not known:
            return infer_node(node, self.types, self.constants, self.opsets)
        return control_flow.outputs(node, handed, [body.output_types for body in bodies.values()])

    def _call(self, node: FrozenNode) -> Sequence[TensorType]:
        given, calls = self._given(node), self._tree.calls
        function = called_function(node, self._tree.functions)
        assert function is not None
        body = function.body
        if len(node.inputs) > len(body.inputs) or len(node.outputs) > len(body.outputs):
            raise InvalidNodeError(
                node,
                f"its function has only {len(body.inputs)} inputs and {len(body.outputs)} outputs",
            )
        attrs = tuple((k, id(v) if type(v) is FrozenGraph else v) for k, v in node.attrs.items())
        key = (id(function), tuple(given), tuple(map(bool, node.inputs)), attrs)
        if key not in calls:
            calls[key] = None
            calls[key] = Scope(
                bound_body(function, node),
                function.opsets,
                self._tree,
                f" in function {function.name}",
                handed=given,
            )
        if (scope := calls[key]) is None:
            raise InvalidNodeError(node, "its function calls itself")
        self.children[id(node)] = {"": scope}
        self._inner_nodes[id(node)] = scope.expanded
        return scope.output_types
