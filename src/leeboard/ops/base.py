"""The base of custom ops: a typed reading of one node."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from leeboard.graph.datatypes import Datatype, named_datatype
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode, TensorType
from leeboard.ops.traits import Trait
from leeboard.support.errors import LeeboardError

T = TypeVar("T")
OpT = TypeVar("OpT", bound="Op")


class InvalidNodeError(LeeboardError):
    """A node contradicts its op's definition, so it has no type and no value."""

    def __init__(self, node: FrozenNode, problem: str) -> None:
        super().__init__(f"node {node.label} ({node.op_type}): {problem}")
        self.args = (node, problem)
        self.node = node
        self.problem = problem


class UnsupportedOpError(LeeboardError):
    """Leeboard does not know the op. That says nothing about whether the node is right."""

    def __init__(self, node: FrozenNode, reason: str = "no definition is known") -> None:
        domain = f"{node.domain}." if node.domain else ""
        super().__init__(f"cannot evaluate node {node.label} ({domain}{node.op_type}): {reason}")
        self.args = (node, reason)
        self.node = node


class Attribute(Generic[T]):
    """A node attribute as a typed field of its op. With no default it is required.

    `older` is another name that the attribute has had.
    """

    def __init__(
        self, name: str, convert: Callable[[Any], T], default: Any = None, older: str = ""
    ) -> None:
        self.name, self.convert, self.default, self.older = name, convert, default, older

    def __set_name__(self, owner: type, field: str) -> None:
        self._field = field

    def __get__(self, op: "Op", owner: type) -> T:
        # The op's own dictionary answers from now on.
        value = op.__dict__[self._field] = self.read(op)
        return value

    def read(self, op: "Op") -> T:
        value = op.node.attrs.get(self.name)
        if value is None:
            value = op.node.attrs.get(self.older, self.default)
        if value is None:
            raise InvalidNodeError(op.node, f"attribute {self.name} is missing")
        try:
            return self.convert(value)
        except (TypeError, ValueError, LeeboardError) as error:
            raise InvalidNodeError(op.node, f"attribute {self.name} cannot be {value!r}") from error


def positive(value: Any) -> int:
    if int(value) < 1:
        raise ValueError(value)
    return int(value)


def ints(value: Any) -> tuple[int, ...]:
    return tuple(int(item) for item in value) if isinstance(value, tuple | list) else (int(value),)


def pair(value: Any) -> tuple[int, int]:
    """Height and width; older files give one number for both."""
    items = [positive(item) for item in ints(value)]
    height, width = items * 2 if len(items) == 1 else items
    return height, width


def datatype_attribute(
    name: str, default: str | None = None, older: str = ""
) -> Attribute[Datatype]:
    return Attribute(name, lambda value: named_datatype(str(value)), default, older)


class Op:
    """A custom op. A subclass in a folder of `ops` is found by the `op_types` that it lists.

    They are names of one op, the present one first, unless `is_family` says that each is an op.
    """

    op_types: ClassVar[tuple[str, ...]] = ()
    is_family: ClassVar[bool] = False
    traits: ClassVar[Trait] = Trait(0)
    min_inputs: ClassVar[int] = 1

    def __init__(self, node: FrozenNode) -> None:
        self.node = node

    @classmethod
    def kind_of(cls, op_type: str) -> str:
        """The name under which the catalogue knows one of the `op_types`."""
        return op_type if cls.is_family else cls.op_types[0]

    @classmethod
    def traits_of(cls, kind: str) -> Trait:
        return cls.traits

    def with_attrs(self: OpT, **attrs: Any) -> OpT:
        return type(self)(self.node._replace(attrs={**self.node.attrs, **attrs}))

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        """The type of each output; by default, that of the first input."""
        return [inputs[0]]

    def execute(self, inputs: Sequence[Array]) -> list[Array]:
        raise UnsupportedOpError(self.node, "its values are not modelled")

    def invalid(self, problem: str) -> InvalidNodeError:
        return InvalidNodeError(self.node, problem)
