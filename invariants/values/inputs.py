"""Inputs for a graph that respect its containers and datatypes. They are seeded, so they repeat."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from leeboard.graph.datatypes import Datatype
from leeboard.graph.dtypes import Array, numpy_dtype
from leeboard.graph.from_proto import freeze_type
from leeboard.graph.frozen import UNKNOWN, Declaration, Dim, TensorType
from leeboard.graph.samples import Feed
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.values.boundaries import boundary_values
from leeboard.ops.runtime import PLAIN_DTYPES, ArraySequence
from leeboard.support.errors import LeeboardError

# No graph is run on generated inputs if one of its tensors has more elements than this.
MOST_ELEMENTS = 2**27
# A small graph gets more samples, since each of them tries so few values.
_FEWEST_SAMPLES, _MOST_SAMPLES = 5, 40
_WORK_A_GRAPH, _WORK_A_NODE = 1_000_000, 2_000
# Values of a wide integer type stay this small, so that sums of them are exact in float32.
_WIDEST_STEPS = 2**10
_IMAGE_SIZE = 32


class NoInputsError(LeeboardError):
    """Inputs cannot be made up for this graph."""

    def __init__(self, cause: str, remedy: str = "give samples with --inputs") -> None:
        super().__init__(cause, remedy)


def generate_feeds(
    snapshot: Snapshot, others: Sequence[tuple[Snapshot, str, str]] = (), gentle: bool = False
) -> Iterator[Feed]:
    """Random, extreme and boundary samples, with several sizes for each dynamic dim.

    Each of `others` says that an input of this graph is that input of another graph, whose
    boundaries and fixed dims count too. `gentle` leaves out large values.
    """
    sizes = [declared.size or 0 for declared in snapshot.types.values()]
    if max(sizes, default=0) > MOST_ELEMENTS:
        raise NoInputsError(f"a tensor has more than {MOST_ELEMENTS:,} elements")
    work = sum(sizes) + _WORK_A_NODE * len(snapshot.graph.nodes) + 1
    count = min(max(_WORK_A_GRAPH // work, _FEWEST_SAMPLES), _MOST_SAMPLES)
    twins = {name: (other, twin) for other, name, twin in others}
    symbols: dict[str | int, int] = {}
    sources = [
        _Source(snapshot, port, place, symbols, twins.get(port.name))
        for place, port in enumerate(snapshot.graph.fed_inputs)
    ]
    for index in range(count if sources else 1):
        yield {source.name: source.sample(index, gentle) for source in sources}


class _Source:
    """The samples of one input."""

    def __init__(
        self,
        snapshot: Snapshot,
        port: Declaration,
        place: int,
        symbols: dict[str | int, int],
        twin: tuple[Snapshot, str] | None,
    ) -> None:
        self.name, self._place, self._symbols = port.name, place, symbols
        self._is_sequence = port.type.other is not None
        declared = _element_type(port.type)
        if declared.dtype is None or declared.dtype not in PLAIN_DTYPES:
            raise NoInputsError(f"no values can be made up for input {port.name} ({declared})")
        self._dtype = numpy_dtype(declared.dtype)
        self._dims: list[Dim] = [None] if declared.shape is None else list(declared.shape)
        self._datatype = snapshot.main.stepped_datatype(port.name)
        self._random = np.random.default_rng(place)
        edges = boundary_values(snapshot, port.name)
        if twin is not None:
            edges += boundary_values(*twin)
            self._fix_dims(twin[0].types.get(twin[1], UNKNOWN))
        self._edges = self._random.permutation(self._around(edges))

    def sample(self, index: int, gentle: bool) -> Any:
        shape = tuple(self._size(axis, index) for axis in range(len(self._dims)))
        if math.prod(shape) > MOST_ELEMENTS:
            raise NoInputsError(f"input {self.name} has more than {MOST_ELEMENTS:,} elements")
        arrays = [
            np.asarray(self._values(shape, index, gentle)).astype(self._dtype)
            for _ in range(1 + index % 3 if self._is_sequence else 1)
        ]
        return ArraySequence(arrays, self._dtype.name) if self._is_sequence else arrays[0]

    def _fix_dims(self, twin: TensorType) -> None:
        if twin.shape is not None and len(twin.shape) == len(self._dims):
            for axis, size in enumerate(twin.shape):
                if isinstance(size, int) and size > 0 and not isinstance(self._dims[axis], int):
                    self._dims[axis] = size

    def _size(self, axis: int, index: int) -> int:
        """Ones; a different size for each name; twos; a size that convolutions accept."""
        dim = self._dims[axis]
        if isinstance(dim, int) and dim >= 0:
            return dim
        number = self._symbols.setdefault(dim if isinstance(dim, str) else axis, len(self._symbols))
        large = _IMAGE_SIZE if axis else 1 + index // 4 % 2
        return (1, 3 + number % 5, 2, large)[index % 4]

    def _values(self, shape: tuple[int, ...], index: int, gentle: bool) -> Array:
        random, style = self._random, index % 5
        if self._dtype.kind == "b":
            # Lone flags count in binary, so that every branch is taken.
            flag = np.full(shape, (index + (index >> 1) * self._place) % 2)
            return flag if flag.size == 1 else random.integers(0, 2, shape)
        if self._dtype.kind == "O":
            return random.integers(0, 10, shape).astype(str)
        if self._edges.size and style in (1, 3):
            self._edges = np.roll(self._edges, -math.prod(shape))
            return np.resize(self._edges, shape)
        if self._datatype:
            return self._on_grid(self._datatype, shape, index)
        if self._dtype.kind == "f":
            spread = 4 if style == 4 and not gentle else 1
            return random.random(shape) if style == 2 else spread * random.standard_normal(shape)
        # Integers are often indices, counts or sizes, which only small numbers are valid for.
        limits = np.iinfo(self._dtype)
        wide = (limits.min, limits.max) if limits.bits == 8 else (max(limits.min, -8), 8)
        low, high = ((0, 1), (0, 3), wide, (1, 7), wide)[style]
        return random.integers(low, high + 1, shape)

    def _on_grid(self, datatype: Datatype, shape: tuple[int, ...], index: int) -> Array:
        low = max(datatype.min, -_WIDEST_STEPS * datatype.step)
        high = min(datatype.max, _WIDEST_STEPS * datatype.step)
        if self._dtype.kind in "iu":
            limits = np.iinfo(self._dtype)
            low, high = max(low, limits.min), min(high, limits.max)
        steps = max(int((high - low) / datatype.step), 0)
        if index in (7, 9):
            return np.full(shape, low if index == 7 else high)
        if index % 5 == 4:
            return low + self._random.integers(0, 2, shape) * steps * datatype.step
        return low + self._random.integers(0, steps + 1, shape) * datatype.step

    def _around(self, edges: Sequence[Array]) -> Array:
        """Each edge and the input's nearest values on either side."""
        points = np.unique(np.concatenate([np.zeros(0), *(each.ravel() for each in edges)]))
        points = points[np.isfinite(points)]
        datatype = self._datatype
        step = datatype.step if datatype else float(self._dtype.kind != "f")
        if not step:
            points = points[np.abs(points) < np.finfo(self._dtype).max / 2].astype(self._dtype)
            ends = np.array([-np.inf, np.inf], self._dtype)
            near = np.concatenate([points, *(np.nextafter(points, end) for end in ends)])
            # Next to zero lie subnormal numbers, which kernels are free to flush.
            return np.asarray(near[(near == 0) | (np.abs(near) >= np.finfo(self._dtype).tiny)])
        step = min(step, 1)
        near = np.unique((np.ceil(points / step) + np.array([[-1], [0], [1]])) * step)
        if self._dtype.kind in "iu":
            near = near[(near >= np.iinfo(self._dtype).min) & (near <= np.iinfo(self._dtype).max)]
        elif self._dtype.kind == "f":
            # The container may round a wide datatype's last value to one beyond it.
            near = near[np.abs(near) <= np.finfo(self._dtype).max].astype(self._dtype).astype(float)
        return near[datatype.allows(near)] if datatype else near


def _element_type(declared: TensorType) -> TensorType:
    if declared.other is None:
        return declared
    return freeze_type(onnx.TypeProto.FromString(declared.other).sequence_type.elem_type)
