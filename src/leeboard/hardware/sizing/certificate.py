"""The certificate of a design's FIFO depths, and its stored form.

It names layers by their place in the design, so renaming them does not void it. A sequence of
integers is stored as its differences, in the narrowest type that holds them, deflated.
"""

import base64
import json
import zlib
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from leeboard.hardware.schedule import Indices
from leeboard.support.errors import LeeboardError

FORMAT_VERSION = 1
_MAX_BYTES = 2**31
# Sums and products of the numbers in a certificate stay far from the end of int64.
_MAX_NUMBER = 2**50
_DAMAGE = (LookupError, TypeError, AttributeError, OverflowError, RecursionError, zlib.error)


@dataclass(frozen=True, eq=False)
class Witness:
    """A cycle of waits, each given as (layer, place in its schedule), followed back in time.

    At hop i, `waits[hops[i]]` holds up event `events[i]` of its track; from the event that it
    names, the cycle runs back along that track to the next hop's event.
    """

    waits: tuple[tuple[int, int], ...]
    hops: Indices
    events: Indices


@dataclass(frozen=True, eq=False)
class Certificate:
    """Three claims, each with its evidence.

    - The design never deadlocks, and keeps `period` cycles a frame. `times` is a schedule that
      repeats with it, in units of 1 / its denominator: the events on the design's inputs, then on
      each layer's outputs and inner tracks.
    - It is no faster. `pace` needs that period; without it, a track has an event in every cycle.
    - Unless `limit` is None, one slot less in any FIFO takes more than `limit` cycles a frame.
      `binding` has a cycle that shows it for each FIFO, by layer.
    """

    period: Fraction
    times: tuple[Indices, ...]
    pace: Witness | None
    limit: Fraction | None
    binding: dict[int, Witness]

    def to_text(self) -> str:
        document = {
            "format_version": FORMAT_VERSION,
            "period": self.period.as_integer_ratio(),
            "limit": self.limit and self.limit.as_integer_ratio(),
            "times": [_pack(times) for times in self.times],
            "pace": self.pace and _pack_witness(self.pace),
            "binding": {layer: _pack_witness(each) for layer, each in sorted(self.binding.items())},
        }
        return json.dumps(document, separators=(",", ":"))

    @classmethod
    def from_text(cls, text: str) -> "Certificate":
        """Raises ValueError for a damaged one, and LeeboardError for one of a later format."""
        try:
            document = json.loads(text)
            if document["format_version"] > FORMAT_VERSION:
                raise LeeboardError(
                    f"the FIFO certificate has format {document['format_version']}, but this "
                    f"Leeboard reads up to {FORMAT_VERSION}",
                    "upgrade Leeboard, or build again",
                )
            pace, limit = document["pace"], document["limit"]
            return cls(
                _fraction(*document["period"]),
                tuple(_unpack(times) for times in document["times"]),
                None if pace is None else _unpack_witness(pace),
                None if limit is None else _fraction(*limit),
                {int(layer): _unpack_witness(each) for layer, each in document["binding"].items()},
            )
        except _DAMAGE as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error


def _fraction(cycles: int, frames: int) -> Fraction:
    if not (0 < cycles < _MAX_NUMBER and 0 < frames < 2**16):
        raise ValueError(f"{cycles} cycles for {frames} frames is no period")
    return Fraction(cycles, frames)


def _pack(numbers: Indices) -> str:
    steps = np.diff(numbers, prepend=0)
    largest = int(np.abs(steps).max())
    size = next(size for size in (1, 2, 4, 8) if largest < 2 ** (8 * size - 1))
    packed = bytes([size]) + zlib.compress(steps.astype(f"<i{size}").tobytes())
    return base64.b64encode(packed).decode()


def _unpack(text: str) -> Indices:
    packed = base64.b64decode(text, validate=True)
    inflater = zlib.decompressobj()
    steps = np.frombuffer(inflater.decompress(packed[1:], _MAX_BYTES), f"<i{packed[0]}")
    numbers = np.cumsum(steps, dtype=np.int64)
    if not (inflater.eof and len(numbers) and 0 <= numbers.min() <= numbers.max() < _MAX_NUMBER):
        raise ValueError("a sequence is cut short or out of range")
    return numbers


def _pack_witness(witness: Witness) -> dict[str, Any]:
    return {"waits": witness.waits, "hops": _pack(witness.hops), "events": _pack(witness.events)}


def _unpack_witness(entry: dict[str, Any]) -> Witness:
    waits = tuple((int(layer), int(number)) for layer, number in entry["waits"])
    hops, events = _unpack(entry["hops"]), _unpack(entry["events"])
    if len(hops) != len(events) or hops.max() >= len(waits):
        raise ValueError("a cycle's hops do not match its waits and events")
    return Witness(waits, hops, events)
