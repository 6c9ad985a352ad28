"""The interface of a kind of layer: all that the compiler needs to know to build it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar, cast

from leeboard.graph.datatypes import Datatype, smallest_datatype
from leeboard.graph.dtypes import Array
from leeboard.hardware.costs import line_buffer
from leeboard.hardware.design import Layer
from leeboard.hardware.devices.device import Device
from leeboard.hardware.parts.kernel import STORAGE, Kernel
from leeboard.hardware.parts.line_buffer import SPARE_WORDS, Scan
from leeboard.hardware.parts.parameters import Parameters
from leeboard.hardware.parts.pipelining import DEPTHS, PIPELINING, Pipelining
from leeboard.hardware.resources import Resources
from leeboard.hardware.schedule import Schedule
from leeboard.ops.finn.base import Fold, HardwareOp, Stream
from leeboard.ops.ranges import Range
from leeboard.support.errors import LeeboardError, suggest

T = TypeVar("T")
OpT = TypeVar("OpT", bound=HardwareOp)
Attrs = Mapping[str, Any]
MAX_ELEMENT_BITS = 64
MAX_SPARE_WORDS = 2**28


class ConstantInput:
    """A node's constant input as a field of its specification. `style` is the attribute that
    says in which kind of memory it is kept.
    """

    def __init__(self, slot: int, style: str = "ram_style") -> None:
        self.slot, self.style = slot, style

    def __set_name__(self, owner: type["LayerSpec[Any]"], name: str) -> None:
        self.name = name
        owner.constants = {**owner.constants, name: self}

    def __get__(self, spec: "LayerSpec[Any]", owner: type) -> Array:
        if self.slot not in spec.layer.constants:
            raise spec.refusal(f"it has no constant {self.name}", "give them as an initializer")
        return spec.layer.constants[self.slot].array


@dataclass(frozen=True)
class Widths:
    """A layer's narrowest datatypes, as attributes, and its constants by name with theirs."""

    attrs: Attrs = field(default_factory=dict)
    constants: Mapping[str, tuple[Array, Datatype]] = field(default_factory=dict)


class LayerSpec(ABC, Generic[OpT]):
    """One layer, read as its kind. A subclass in a folder of `layers` is found by its `op_class`.

    `styles` are FINN's variants of it, the usual one first. `input_attributes` give the datatype
    of its first input. The defaults are those of most of FINN's layers.
    """

    op_class: ClassVar[type[HardwareOp]]
    styles: ClassVar[tuple[str, ...]] = ("hls",)
    input_attributes: ClassVar[tuple[str, ...]] = ("inputDataType",)
    constants: ClassVar[Mapping[str, ConstantInput]] = {}
    # Whether its readers are sized for its whole output datatype, whatever its range.
    fills_datatype: ClassVar[bool] = False

    def __init__(self, layer: Layer) -> None:
        self.layer, self.op = layer, cast(OpT, layer.op)

    @property
    def input(self) -> Stream:
        return self.op.in_streams[0]

    @property
    def output(self) -> Stream:
        return self.op.out_streams[0]

    @property
    def pipelining(self) -> Pipelining:
        """The depth that its schedule, its module and its cost all follow."""
        self.require_choice(PIPELINING, self.op.pipelining, DEPTHS)
        return DEPTHS[self.op.pipelining]

    @classmethod
    def folder(cls) -> str:
        """The name of its folder, and so of its kernel and its module."""
        kind = next(each for each in cls.__mro__ if "op_class" in vars(each))
        return kind.__module__.rpartition(".")[2]

    @abstractmethod
    def check(self) -> None:
        """Raise a `refusal` for whatever the kernel or the module cannot do."""

    @abstractmethod
    def kernel(self) -> Kernel:
        """The configuration and the memories of its C++ kernel."""

    @abstractmethod
    def parameters(self) -> Parameters:
        """The parameters of its Verilog module."""

    @abstractmethod
    def schedule(self) -> Schedule:
        """When its Verilog module reads and writes."""

    @abstractmethod
    def cost(self, device: Device) -> Resources:
        """An estimate for its Verilog module."""

    def modules(self) -> list[str]:
        """The shipped module that takes its `parameters`, and then any others that it names."""
        return [f"leeboard_{self.folder()}"]

    def memory_files(self) -> dict[str, bytes]:
        """The contents of its Verilog module's memories, by path."""
        return {}

    def rom_widths(self) -> dict[str, int]:
        """The bits of a row of its kernel's constants, with no ROM laid out."""
        return {}

    def buffer_words(self) -> int:
        """The size of its line buffer, in beats of the input."""
        return 0

    @property
    def spare_words(self) -> int | None:
        """The words of its line buffer beyond a window's span, once the FIFO sizer has chosen."""
        words = self.op.node.attrs.get(SPARE_WORDS)
        if words is not None and (type(words) is not int or not 0 <= words <= MAX_SPARE_WORDS):
            raise self.refusal(
                f"{SPARE_WORDS} is {words!r}",
                f"give a whole number from 0 to {MAX_SPARE_WORDS}, or run step_set_fifo_depths",
            )
        return words

    def counts(self) -> dict[str, int]:
        """Its operations and parameters, under the keys of FINN's report."""
        return {}

    @classmethod
    def free_folds(cls, op: OpT) -> tuple[Fold, ...]:
        """The folds that our hardware has. Any other is 1."""
        return op.folds

    def variants(self) -> list[Attrs]:
        """Other ways to build the same function, between which folding chooses by cost."""
        return [{}]

    def reading(self, datatypes: Sequence[str]) -> Attrs:
        """The attributes with which it reads streams of these datatypes."""
        return dict.fromkeys(self.input_attributes, datatypes[0])

    def widths(self, result: Range) -> Widths:
        """The datatypes that it can choose. `result` is the range before any activation."""
        return Widths()

    def require_buildable(self) -> None:
        """The one check of legality: what every kind of layer needs, and then its own `check`."""
        op = self.op
        for fold in op.folds:
            fold.require_legal(self.layer.name)
        for stream in (*op.in_streams, *op.out_streams):
            if stream.datatype.name != "FLOAT32":
                self.require_integers(stream.datatype, verb="has a stream of")
        for style in ("ram_style", *(constant.style for constant in self.constants.values())):
            self.require_choice(style, self.setting(style), STORAGE)
        self.require_choice(PIPELINING, op.pipelining, DEPTHS)
        self.check()

    def setting(self, attribute: str) -> str:
        """The value of an attribute that leaves the choice to synthesis unless it is given."""
        return str(self.op.node.attrs.get(attribute, "auto"))

    def remembered(self, slot: int, compute: Callable[[], T], *key: Hashable) -> T:
        """What does not depend on the folding, kept with the constant in `slot` for all of them."""
        digests = (constant.digest for at, constant in self.layer.constants.items() if at > slot)
        settings = (self.setting(name) for name in ("rounding_mode", "ActVal", "outputDataType"))
        if slot not in self.layer.constants:
            return compute()
        return self.layer.constants[slot].memo((*key, *digests, *settings), lambda _: compute())

    def require_integers(self, *datatypes: Datatype, verb: str = "computes with") -> None:
        for datatype in datatypes:
            if not datatype.is_integer or datatype.bits > MAX_ELEMENT_BITS:
                remedy = f"quantise its tensors to integers of at most {MAX_ELEMENT_BITS} bits"
                raise self.refusal(f"it {verb} {datatype}", remedy)

    def require_choice(self, attribute: str, value: str, choices: Collection[str]) -> None:
        if value not in choices:
            raise self.refusal(f"{attribute} is {value!r}", suggest(value, choices))

    def refusal(self, problem: str, remedy: str) -> LeeboardError:
        node = self.layer.node
        return LeeboardError(f"cannot build {node.label} ({node.op_type}): {problem}", remedy)


class ScanSpec(LayerSpec[OpT]):
    """A layer that is a line buffer, and the loops that read it."""

    @property
    @abstractmethod
    def scan(self) -> Scan: ...

    @property
    def is_registered(self) -> bool:
        """Whether a register follows its memory, which may be a slow block."""
        return self.pipelining == Pipelining.DEEP

    @property
    def _timed_scan(self) -> Scan:
        return replace(self.scan, registered=self.is_registered)

    def buffer_words(self) -> int:
        return self._timed_scan.buffer_words()

    def schedule(self) -> Schedule:
        return self._timed_scan.schedule()

    def cost(self, device: Device) -> Resources:
        return line_buffer(device, self.input.width, self._timed_scan, self.op.ram_style)


def narrowest(present: Datatype, low: float, high: float) -> Datatype:
    """The least integer type for a range, if that is narrower. BIPOLAR and floats are kept."""
    if not present.is_integer or present.is_bipolar or not math.isfinite(high - low):
        return present
    needed = smallest_datatype(low, high)
    return needed if needed.bits < present.bits else present
