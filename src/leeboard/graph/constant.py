"""A constant tensor that is decoded, hashed and analysed at most once."""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import xxhash

from leeboard.graph.dtypes import Array, dtype_name, dtype_of
from leeboard.graph.external import external_span
from leeboard.support.errors import LeeboardError

T = TypeVar("T")
_CHUNK = 1 << 24


class Constant:
    """Wraps an array or a `TensorProto`, which must not be edited afterwards.

    External data stays on disk, under `folder`, until `array` is read.
    """

    def __init__(self, source: Array | onnx.TensorProto, folder: Path | None = None) -> None:
        self._source = source
        self._folder = folder or Path()
        self._memo: dict[Hashable, Any] = {}
        self.dtype: str | None
        if isinstance(source, np.ndarray):
            self.dtype, self.shape = dtype_of(source), tuple(source.shape)
        else:
            self.dtype, self.shape = dtype_name(source.data_type), tuple(source.dims)
        self.size = math.prod(self.shape)

    def __repr__(self) -> str:
        return f"Constant({self.dtype}{list(self.shape)})"

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Constant)
            and (self.dtype, self.shape) == (other.dtype, other.shape)
            and self.digest == other.digest
        )

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape))

    @property
    def is_external(self) -> bool:
        source = self._source
        return not isinstance(source, np.ndarray) and source.data_location == source.EXTERNAL

    @cached_property
    def array(self) -> Array:
        """The values, read-only."""
        array = self.read().view()
        array.flags.writeable = False
        return array

    def read(self) -> Array:
        """The values, without keeping a decoded copy alive."""
        if isinstance(self._source, np.ndarray):
            return self._source
        if "array" in self.__dict__:
            return self.array
        try:
            return onnx.numpy_helper.to_array(self.to_proto() if self.is_external else self._source)
        except (ValueError, TypeError, KeyError, IndexError) as error:
            raise LeeboardError(
                f"the data of constant {self._source.name!r} does not fit its type "
                f"{self.dtype}{list(self.shape)}: {error}",
                "the file is damaged; export the model again",
            ) from error

    @cached_property
    def digest(self) -> str:
        """A hash of the values alone: equal however the file happens to store them."""
        state = xxhash.xxh3_128()
        for chunk in self._chunks():
            state.update(chunk)
        return state.hexdigest()

    def memo(self, key: Hashable, compute: Callable[[Array], T]) -> T:
        """`compute(array)`, remembered under `key` for as long as the constant lives."""
        if key not in self._memo:
            self._memo[key] = compute(self.read())
        result: T = self._memo[key]
        return result

    def to_proto(self, name: str = "") -> onnx.TensorProto:
        """A self-contained copy."""
        if isinstance(self._source, np.ndarray):
            return onnx.numpy_helper.from_array(self._source, name)
        proto = onnx.TensorProto()
        proto.CopyFrom(self._source)
        proto.name = name
        if self.is_external:
            proto.raw_data = b"".join(self._chunks())
            proto.ClearField("external_data")
            proto.ClearField("data_location")
        return proto

    def _chunks(self) -> Iterator[Any]:
        source = self._source
        if isinstance(source, onnx.TensorProto) and self.is_external:
            path, offset, length = external_span(source, self._folder)
            with path.open("rb") as file:
                file.seek(offset)
                for start in range(0, length, _CHUNK):
                    yield file.read(min(_CHUNK, length - start))
        elif isinstance(source, onnx.TensorProto) and source.HasField("raw_data"):
            yield source.raw_data
        elif self.dtype == "string":
            yield repr(self.read().tolist()).encode()
        else:
            yield np.ascontiguousarray(self.read()).reshape(-1).view(np.uint8).data
