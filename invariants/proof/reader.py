"""Reading a graph into the prover's form, node by node. A node with no reading becomes opaque."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from leeboard.graph.constant import Constant
from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.proof.blocks import Form, Tensor, UnreadError
from leeboard.invariants.proof.builder import Builder, Strategy
from leeboard.invariants.proof.identical import meaning
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.run import executor_of
from leeboard.numerics.arrays import is_numeric
from leeboard.numerics.executor import run_node
from leeboard.ops.base import InvalidNodeError, Op, UnsupportedOpError
from leeboard.ops.catalogue import has, kind
from leeboard.ops.finn.base import HardwareOp
from leeboard.ops.registry import custom_op
from leeboard.ops.traits import Trait
from leeboard.support.discovery import modules_in

Operand = Tensor | Array
Reading = Callable[["Site"], Tensor | Sequence[Tensor | None]]

_Function = TypeVar("_Function", bound=Reading)

_READINGS: dict[str | type[Op] | Trait, Reading] = {}
_CANNOT_RUN = (InvalidNodeError, UnsupportedOpError)


class Port(NamedTuple):
    """A graph's input: how many free elements it has, their type, and which is in each place."""

    name: str
    size: int
    datatype: Datatype | None
    places: Array


def reads(*keys: str | type[Op] | Trait) -> Callable[[_Function], _Function]:
    """Registers how to read the ops of these kinds, classes or traits, in that order of rank."""

    def register(reading: _Function) -> _Function:
        _READINGS.update(dict.fromkeys(keys, reading))
        return reading

    return register


class Site:
    """A node with its operands, each a tensor of the form, a constant, or None if omitted."""

    def __init__(self, reader: "Reader", node: FrozenNode, operands: list[Operand | None]) -> None:
        self.node, self.operands, self.build = node, operands, reader.build
        self.attrs, self.scope = node.attrs, reader.snapshot.main
        self.opsets = self.scope.opsets_of(node)
        self.op: Any = custom_op(node)

    def optional(self, place: int) -> Operand | None:
        return self.operands[place] if place < len(self.operands) else None

    def tensor(self, place: int = 0) -> Tensor:
        return self.as_tensor(self.optional(place))

    def as_tensor(self, operand: Operand | None) -> Tensor:
        if operand is None:
            raise UnreadError("lacks an input")
        return operand if isinstance(operand, Tensor) else self.build.constant(operand)

    def constant(self, place: int, default: Any = None) -> Array:
        operand = self.optional(place)
        if isinstance(operand, Tensor) or (operand is None and default is None):
            raise UnreadError(f"has a computed input {place}, and the prover needs a constant")
        return np.asarray(default if operand is None else operand)

    def run(self, data: Array) -> Array:
        """The node's first output, with `data` for its first input."""
        given = {name: self.constant(at) for at, name in enumerate(self.node.inputs) if at and name}
        given[self.node.inputs[0]] = data.astype(np.float32)
        return run_node(self.node, given, self.opsets)[self.node.outputs[0]].astype(np.float64)

    def moved(
        self, node: FrozenNode, data: Sequence[int], fill: Array | None = None
    ) -> list[Tensor]:
        """The outputs of a node that only moves its inputs `data`, and pads them with zeros.

        The node is run on the numbers of their elements. The padding is then `fill`, if given.
        """
        tensors = [self.tensor(place) for place in data]
        pad = self.build.constant(fill) if fill is not None and fill.any() else self.build.zero
        table = np.concatenate([pad.ids.ravel()[:1], *(each.ids.ravel() for each in tensors)])
        values = {n: self.constant(at) for at, n in enumerate(node.inputs) if n and at not in data}
        start = 1
        for place, tensor in zip(data, tensors):
            numbers = np.arange(start, start + tensor.ids.size, dtype=_numbering_type(table.size))
            values[f"data {place}"], start = numbers.reshape(tensor.ids.shape), start + numbers.size
        inputs = tuple(f"data {at}" if at in data else n for at, n in enumerate(node.inputs))
        if node.op_type == "Pad" and len(inputs) > 2:
            inputs = (*inputs[:2], "", *inputs[3:])
        results = run_node(node._replace(inputs=inputs), values, self.opsets)
        blocks = tuple(dict.fromkeys(block for each in tensors for block in each.blocks))
        return [
            Tensor(table.take(each.astype(np.intp)), blocks + (() if each.all() else pad.blocks))
            for each in map(results.__getitem__, filter(None, node.outputs))
        ]


class Reader:
    def __init__(self, snapshot: Snapshot, ports: Sequence[Port], build: Builder) -> None:
        self.snapshot, self.build, self.form = snapshot, build, build.form
        self._executor = executor_of(snapshot)
        self._values: dict[str, Any] = {n: c.array for n, c in snapshot.graph.constants.items()}
        self.form.constants = self._values
        for port in ports:
            free = build.input(port.size, port.datatype)
            ids = free.ids[port.places]
            self.form.tensors[port.name] = Tensor(ids, free.blocks, ids.size == port.size)

    def read(self, node: FrozenNode) -> None:
        tensors, names = self.form.tensors, [name for name in node.outputs if name]
        if not names or any(n not in tensors and n not in self._values for n in node.reads):
            return
        self.build.node = node
        try:
            if self._is_constant(node):
                shapes = {n: self._placeholder(n) for n in node.reads if n in tensors}
                self._values.update(self._executor.compute(node, {**shapes, **self._reads(node)}))
                return
            try:
                results = self._modelled(node)
            except (UnreadError, ValueError, IndexError, *_CANNOT_RUN) as error:
                known = isinstance(error, UnreadError)
                self.form.unread[names[0]] = (
                    str(error) if known else "is not in a form that it knows"
                )
                results = self._opaque(node, names)
        except (UnreadError, *_CANNOT_RUN) as error:
            self.form.unread[names[0]] = (
                str(error) if isinstance(error, UnreadError) else "cannot run"
            )
            return
        tensors.update({n: r for n, r in zip(node.outputs, results) if n and r is not None})

    def _reads(self, node: FrozenNode) -> dict[str, Any]:
        return {name: self._values[name] for name in node.reads if name in self._values}

    def _is_constant(self, node: FrozenNode) -> bool:
        if has(node, Trait.RANDOM) or (node.op_type == "Dropout" and self._trains(node)):
            raise UnreadError("draws random numbers")
        return has(node, Trait.READS_SHAPE) or all(name in self._values for name in node.reads)

    def _trains(self, node: FrozenNode) -> bool:
        return len(node.inputs) > 2 and bool(np.any(self._values.get(node.inputs[2], True)))

    def _placeholder(self, name: str) -> Array:
        dtype = numpy_dtype(self.snapshot.main.type_of(name).dtype or "float32")
        return np.ones(self.form.tensors[name].ids.shape, dtype)

    def _modelled(self, node: FrozenNode) -> Sequence[Tensor | None]:
        scope, tensors = self.snapshot.main, self.form.tensors
        if invalid := scope.invalid.get(id(node)):
            raise invalid
        operands = [tensors.get(name, self._values.get(name)) for name in node.inputs]
        reading = _reading(node)
        if reading is None or id(node) in scope.children:
            raise UnreadError("is an op that the prover does not model")
        if not all(
            isinstance(each, Tensor) or each is None or is_numeric(each) for each in operands
        ):
            raise UnreadError("reads something other than numbers")
        dtypes = {scope.type_of(name).dtype or "" for name in (*node.reads[:1], *node.outputs)}
        if any("float" in each and each not in ("float32", "float64") for each in dtypes):
            raise UnreadError("computes in a narrow float type")
        site = Site(self, node, operands)
        if isinstance(site.op, HardwareOp):
            for slot, stream in zip(site.op.in_slots, site.op.in_streams):
                given = operands[slot]
                if isinstance(given, Tensor) or (given is not None and given.size == stream.size):
                    operands[slot] = site.as_tensor(given).reshape(*stream.shape)
        found = reading(site)
        results = [found] if isinstance(found, Tensor) else list(found)
        if isinstance(site.op, HardwareOp):
            results = [r and r.reshape(*s.shape) for r, s in zip(results, site.op.out_streams)]
        wanted = {n for n in node.outputs[len(results) :] if n} & self._used()
        if wanted or any(r and not r.ids.size for r in results):
            raise UnreadError("has an output that the prover does not model, or an empty one")
        for name, result in zip(node.outputs, results):
            _require_no_overflow(result, scope.type_of(name).dtype)
        return results

    def _used(self) -> set[str]:
        return {*self.snapshot.graph.consumers, *dict(self.snapshot.graph.outputs)}

    def _opaque(self, node: FrozenNode, names: list[str]) -> list[Tensor | None]:
        """Elements of which only this is known: the same node on equal inputs gives the same."""
        scope, tensors = self.snapshot.main, self.form.tensors
        if id(node) in scope.invalid:
            raise scope.invalid[id(node)]
        shapes = [scope.type_of(name).static_shape for name in names]
        if None in shapes:
            given = {name: self._placeholder(name) for name in node.reads if name in tensors}
            results = self._executor.compute(node, {**given, **self._reads(node)})
            shapes = [np.shape(results[name]) for name in names]
        if any(size < 0 for shape in shapes for size in shape or ()):
            raise UnreadError("cannot run")
        if not all(is_numeric(each) for each in self._reads(node).values()):
            raise UnreadError("reads something other than numbers")
        described = tuple(
            (tensors[name].ids.shape, scope.type_of(name).dtype)
            if name in tensors
            else Constant(self._values[name])
            for name in node.reads
        )
        read = [tensors[name] for name in node.reads if name in tensors]
        blocks = tuple(dict.fromkeys(block for each in read for block in each.blocks))
        row = Tensor(np.concatenate([each.ids.ravel() for each in read])[None], blocks)
        made: dict[str, Tensor] = {}
        for name, shape in zip(names, shapes):
            key = (meaning(node, self.snapshot), node.outputs.index(name), described)
            size = int(np.prod(shape or ()))
            if size and row.ids.size:
                made[name] = self.build.rows(row, size, "opaque", key).reshape(*shape or ())
        return [made.get(name) for name in node.outputs]


def read_form(snapshot: Snapshot, ports: Sequence[Port], lenient: bool, strategy: Strategy) -> Form:
    reader = Reader(snapshot, ports, Builder(lenient, strategy))
    for node in snapshot.main.nodes:
        reader.read(node)
    return reader.form


def _reading(node: FrozenNode) -> Reading | None:
    readings, op = _registered(), custom_op(node)
    keys = (kind(node), *(each for each in type(op).__mro__ if _computes_as(type(op), each)))
    found = next((readings[key] for key in keys if key in readings), None)
    by_trait = (each for key, each in readings.items() if isinstance(key, Trait) and has(node, key))
    return found or next(by_trait, None)


def _computes_as(own: type, base: type) -> bool:
    """An op that is derived from another, and computes something else, needs its own reading."""
    return not getattr(base, "op_types", ()) or all(
        getattr(own, name, None) is getattr(base, name, None) for name in ("compute", "execute")
    )


@cache
def _registered() -> Mapping[Any, Reading]:
    modules_in("leeboard.invariants.proof.readings")
    return _READINGS


def _numbering_type(count: int) -> type[np.floating[Any]]:
    """Every op that moves data has a kernel for float32."""
    return np.float32 if count < 2**24 else np.float64


def _require_no_overflow(result: Tensor | None, dtype: str | None) -> None:
    if result is None or not (dtype or "").startswith(("int", "uint")):
        return
    holds = np.iinfo(numpy_dtype(dtype or ""))
    for low, high, grid in (block.limits for block in result.blocks):
        if low.min() < holds.min or high.max() > holds.max or grid.min() < 1:
            raise UnreadError(f"may overflow or truncate in {dtype}")
