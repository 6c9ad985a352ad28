"""A finished graph, opened to be varied. Closing it makes its types and annotations true again."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from leeboard.graph import annotations
from leeboard.graph.constant import Constant
from leeboard.graph.dtypes import Array, dtype_of
from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel, FrozenNode
from leeboard.graph.traversal import sorted_nodes
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.infer import infer_node
from leeboard.ops.traits import Trait
from leeboard.search.generate.fitting import fits, refitted
from leeboard.search.generate.layouts import true_layouts
from leeboard.search.generate.space import Edit, Space
from leeboard.search.generate.tape import Tape, UnfitError
from leeboard.search.generate.tensor import NCHW, Tensor, constant_datatype, derive_datatype

T = TypeVar("T")

# A graph may grow to this many elements a tensor, unless it came with larger ones.
_LARGEST_TENSOR = 4096


def edited(space: Space, model: FrozenModel, edit: Edit) -> FrozenModel | None:
    """The model after an edit; None if the edit does not fit it."""
    node = model.graph.producers.get(edit.site)
    if node is None or not space.traits.issuperset(edit.variation.traits):
        return None
    try:
        draft = Draft(space, model, edit.tape)
        edit.variation.vary(draft, node)
        return draft.closed()
    except UnfitError:
        return None


class Draft(Tape):
    """What a variation works with. `graph` stays as it was; the other fields take the edits."""

    def __init__(self, space: Space, model: FrozenModel, tape: bytes) -> None:
        super().__init__(space.favoured)
        self.load(tape)
        self.space, self.graph, self._model = space, model.graph, model
        self.nodes = list(self.graph.nodes)
        self.outputs = [name for name, _ in self.graph.outputs]
        # The old tensor whose layout, or whose sparsity, a new one has.
        self._stands_for: dict[str, str] = {}
        self._fed = [name for name, _ in self.graph.fed_inputs]
        self._opsets = dict(model.opsets)
        self._tensors: dict[str, Tensor] = {}
        self._changed: set[str] = set()
        self._names = {*self.graph.defined, *(node.name for node in self.nodes)}
        self.require(self._fed and self.outputs)
        # Other values could make such an op give NaN, and a subgraph reads by name.
        self.require(not any(has(n, Trait.PARTIAL | Trait.CONTROL_FLOW) for n in self.nodes))
        self._is_annotated = any(
            annotations.DATATYPE in each for each in self.graph.annotations.values()
        )

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            declared, constant = self.graph.declared.get(name), self.graph.constants.get(name)
            if declared is None or declared.dtype is None or declared.shape is None:
                raise UnfitError
            value = None if constant is None else constant.array
            tensor = Tensor(name, declared.dtype, declared.shape, value)
            datatype = annotations.declared_datatype(self.graph, name)
            tensor.datatype = datatype if datatype and datatype.step else None
            self._tensors[name] = tensor
        return self._tensors[name]

    @property
    def domains(self) -> Collection[str]:
        return self._opsets.keys()

    def choose(self, options: Sequence[T]) -> T:
        """Where there is no choice no byte is read, so the first bytes make the first real ones."""
        return options[0] if len(options) == 1 else super().choose(options)

    def readers(self, name: str) -> list[FrozenNode]:
        return [node for node in self.nodes if name in node.inputs]

    def constant(self, array: Array, sparse_like: str = "") -> str:
        tensor = Tensor(self._fresh("c"), dtype_of(array), array.shape, array)
        self._stands_for[tensor.name] = sparse_like
        tensor.datatype = constant_datatype(array) if self._is_annotated else None
        return self.put(tensor)

    def input(self, like: Tensor) -> str:
        self.require(like.rank in self.space.ranks and like.dtype in self.space.dtypes)
        self._fed.append(self._fresh("x"))
        return self.put(replace(like, name=self._fed[-1], value=None))

    def cut(self, node: FrozenNode, place: int, like: Tensor) -> None:
        """Let the node read a new input, and drop whatever was computed for that operand alone."""
        name, unread = self.input(like), [node.inputs[place]]
        self._stands_for[name] = node.inputs[place]
        self.rewire(node, place, name)
        while unread:
            source = self.graph.producers.get(unread.pop())
            if source is None or source not in self.nodes:
                continue
            if not any(each in self.outputs or self.readers(each) for each in source.outputs):
                self.nodes.remove(source)
                unread += source.inputs

    def put(self, tensor: Tensor) -> str:
        """Replace the input or constant of that name."""
        self._tensors[tensor.name] = tensor
        self._changed.add(tensor.name)
        return tensor.name

    def add(
        self,
        op_type: str,
        inputs: Sequence[str],
        attrs: Mapping[str, Any] | None = None,
        domain: str = "",
        outputs: int = 1,
    ) -> FrozenNode:
        self.require(self.space.ops is None or op_type in self.space.ops)
        self._opsets.setdefault(domain, 1)
        results = tuple(self._fresh("t") for _ in range(outputs))
        name = self._fresh("n") if self.graph.nodes[0].name else ""
        self.nodes.append(FrozenNode(op_type, tuple(inputs), results, attrs or {}, domain, name))
        return self.nodes[-1]

    def copy(self, node: FrozenNode, renamed: Mapping[str, str]) -> FrozenNode:
        """Another such node, which reads the `renamed` tensors and constants of its own."""
        self.require(not is_hardware(node))
        inputs = [renamed.get(name) or (name and self._own(name)) for name in node.inputs]
        return self.add(node.op_type, inputs, node.attrs, node.domain, len(node.outputs))

    def change(self, node: FrozenNode, **fields: Any) -> FrozenNode:
        place = next(n for n, each in enumerate(self.nodes) if each.outputs == node.outputs)
        self.nodes[place] = self.nodes[place]._replace(**fields)
        return self.nodes[place]

    def move(self, node: FrozenNode, domain: str) -> None:
        """Put a node in another domain. One that no node is left in is no longer imported."""
        self._opsets[domain] = 1
        self.change(node, domain=domain)
        if all(each.domain != node.domain for each in self.nodes):
            del self._opsets[node.domain]

    def rewire(self, node: FrozenNode, place: int, name: str) -> FrozenNode:
        inputs = self.change(node).inputs
        return self.change(node, inputs=(*inputs[:place], name, *inputs[place + 1 :]))

    def closed(self) -> FrozenModel:
        old = self.graph
        self.require(len(self.nodes) <= max(self.space.max_nodes, len(old.nodes) + 4 * self._grows))
        nodes = tuple(sorted_nodes(FrozenGraph(tuple(self.nodes), (), ())))
        for node in nodes:
            is_kept = old.producers.get(node.outputs[0]) is node
            if not is_kept or not self._changed.isdisjoint(node.inputs):
                self._refit(node)
                self._derive(node)
        used = dict.fromkeys(filter(None, (n for e in nodes for n in (*e.inputs, *e.outputs))))
        results = {name for node in nodes for name in node.outputs}
        fed = [name for name in self._fed if name in used]
        self.require(fed and results.issuperset(self.outputs))
        stored = [name for name in used if name not in results and name not in fed]
        ports = {*fed, *self.outputs}
        graph = replace(
            old,
            nodes=nodes,
            inputs=self._declared(fed),
            outputs=self._declared(self.outputs),
            value_info=self._declared([name for name in used if name not in ports]),
            initializers=tuple((name, self._stored(name)) for name in stored),
        )
        notes = self._annotations(graph, list(used))
        return replace(self._model, graph=replace(graph, annotations=notes), opsets=self._opsets)

    @property
    def _grows(self) -> bool:
        """Whether the limit on nodes is only the usual one, which a given model may be past."""
        return self.space.max_nodes == Space.max_nodes

    def _own(self, name: str) -> str:
        tensor = self[name]
        return name if tensor.value is None else self.put(replace(tensor, name=self._fresh("c")))

    def _refit(self, node: FrozenNode) -> None:
        """Keep weights and values for each channel in step with what the node now reads."""
        was, constants = self.graph.producers.get(node.outputs[0]), self.graph.constants
        if was is None or is_hardware(node):
            return
        pairs = [pair for pair in zip(was.inputs, node.inputs) if all(pair)]
        read = [(old, new) for old, new in pairs if old not in constants]
        old = self.graph.declared.get(read[0][0], UNKNOWN).static_shape if read else None
        if old is None or (new := self[read[0][1]].dims) == old or len(new) != len(old):
            return
        for place, name in enumerate(node.inputs):
            is_dense = annotations.SPARSITY not in self.graph.annotations.get(name, ())
            if name in constants and is_dense and len(self.readers(name)) == 1:
                value = refitted(node, place, self._stored(name).array, old, new)
                self.put(replace(self[name], shape=value.shape, value=value))

    def _derive(self, node: FrozenNode) -> None:
        given = [self[name] for name in node.inputs if name]
        if is_hardware(node):
            # Its attributes repeat the types of what it reads, and decide those of its results.
            was = self.graph.producers[node.outputs[0]].inputs
            self.require(list(map(self._as_declared, was)) == [(t.type, t.datatype) for t in given])
            return
        types = {tensor.name: tensor.type for tensor in given}
        constants = {t.name: self._stored(t.name) for t in given if t.value is not None}
        try:
            found = infer_node(node, types, constants, self._opsets)
        except (InvalidNodeError, UnsupportedOpError) as error:
            raise UnfitError from error
        self.require(fits(node, given))
        if "input_shape" in node.attrs:
            self.require(node.attrs["input_shape"].replace(" ", "") == shape_text(given[0]))
        largest = max(_LARGEST_TENSOR, *(tensor.size for tensor in given), 0)
        for place, (name, (dtype, shape, _)) in enumerate(zip(node.outputs, found)):
            if dtype is None or shape is None or None in shape:
                raise UnfitError
            made = Tensor(name, dtype, shape)
            self.require(
                made.size <= max(largest, self.graph.declared.get(name, UNKNOWN).size or 0)
            )
            self.require(min(made.dims, default=1) > 0)
            if self._is_annotated and (place == 0 or has(node, Trait.SELECTS)):
                made.datatype = derive_datatype(node, given, dtype, wide=self.space.is_flow)
            self.put(made)

    def _as_declared(self, name: str) -> tuple[object, object]:
        datatype = annotations.declared_datatype(self.graph, name)
        return self.graph.declared.get(name), datatype if datatype and datatype.step else None

    def _stored(self, name: str) -> Constant:
        if name in self.graph.constants and name not in self._changed:
            return self.graph.constants[name]
        value = self[name].value
        if value is None:
            raise UnfitError
        return Constant(value)

    def _declared(self, names: Sequence[str]) -> tuple[Declaration, ...]:
        return tuple(Declaration(name, self[name].type) for name in names)

    def _annotations(self, graph: FrozenGraph, names: list[str]) -> dict[str, dict[str, str]]:
        old = self.graph.annotations
        layouts: dict[str, annotations.Layout] = {}
        if self.space.is_flow or any(annotations.LAYOUT in each for each in old.values()):
            port = graph.inputs[0].name
            first = annotations.declared_layout(self.graph, self._stands_for.get(port, port))
            layouts = true_layouts(graph, first if first and len(first) == 4 else NCHW)
        found = {}
        for name in names:
            entries = {} if name in self._changed else dict(old.get(name, {}))
            if name in self._changed and (datatype := self[name].datatype):
                entries[annotations.DATATYPE] = datatype.name
            if sparsity := old.get(self._stands_for.get(name, ""), {}).get(annotations.SPARSITY):
                entries[annotations.SPARSITY] = sparsity
            if name in layouts:
                entries[annotations.LAYOUT] = annotations.format_layout(layouts[name])
            elif self[name].rank == 4 and name not in graph.constants:
                entries.pop(annotations.LAYOUT, None)
            if entries:
                found[name] = entries
        return found

    def _fresh(self, stem: str) -> str:
        name = next(f"{stem}{n}" for n in range(1, 10**6) if f"{stem}{n}" not in self._names)
        self._names.add(name)
        return name


def shape_text(tensor: Tensor) -> str:
    """A shape as Im2Col's `input_shape` holds it."""
    return str(tensor.dims).replace(" ", "")
