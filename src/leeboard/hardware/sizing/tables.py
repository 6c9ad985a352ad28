"""The waits of a network in the form that the inner loops read."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import xxhash

from leeboard.hardware.schedule import Schedule, indices
from leeboard.hardware.sizing.cycles import WaitName
from leeboard.hardware.sizing.evaluation import Evaluator
from leeboard.hardware.sizing.loops import NO_WAIT
from leeboard.hardware.sizing.network import Network, require_few_enough


class Row(NamedTuple):
    """`loops` explains the fields. No event from `reach` on waits for an earlier frame."""

    track: int
    source: int
    delay: int
    table: int
    shift: int
    reach: int
    name: WaitName


class Tables:
    """`rows` holds each stage's waits, and `evaluator` the pool of their tables.

    A table gives the event that each event waits for. The pool begins with 0, 1, 2..., which
    serves every wait at a fixed distance. Equal tables are kept once, so that a repeated block of
    layers poses the same problem each time, and is solved once.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        lengths = [length for stage in network.stages for length in stage.schedule.lengths]
        require_few_enough(sum(lengths))
        self._parts = [np.arange(max(lengths), dtype=np.int32)]
        self._starts: dict[bytes, int] = {}
        self.rows = self._largest_rows = [
            [
                self._row(stage.schedule, WaitName(stage.name, number))
                for number, wait in enumerate(stage.schedule.waits)
                if len(wait.events)
            ]
            for stage in network.stages
        ]
        self.evaluator = Evaluator(np.concatenate(self._parts), sum(lengths))
        self._parts.clear()

    def with_spares(self, spares: Sequence[int | None]) -> "Tables":
        """The same pool and evaluator, with no more spare words than these in each line buffer."""
        tables = copy.copy(self)
        tables.rows = list(self._largest_rows)
        for buffer, spare in zip(self.network.buffers.values(), spares):
            if fewer := 0 if spare is None else buffer.spare - spare:
                tables.rows[buffer.stage] = [
                    row._replace(table=row.table + fewer) if row.name.number == buffer.wait else row
                    for row in tables.rows[buffer.stage]
                ]
        return tables

    def _row(self, schedule: Schedule, name: WaitName) -> Row:
        wait, lengths = schedule.waits[name.number], schedule.lengths
        spare = schedule.room.spare if schedule.room and schedule.room.wait == name.number else 0
        events, after, length = wait.events, wait.after, lengths[wait.track]
        in_range = events[0] >= 0 and events[-1] < length and after.max() < lengths[wait.source]
        if not in_range or (events[1:] <= events[:-1]).any():
            raise ValueError(f"wait {name.number} of {name.layer} is out of range or of order")
        reach = int(events[after < 0].max(initial=-1)) + 1
        shift = int(events[0] - after[0])
        if not spare and len(events) == length and (events - after == shift).all():
            return Row(wait.track, wait.source, wait.delay, 0, shift, reach, name)
        # A smaller line buffer reads its table from further on, up into the frames that follow.
        frames = indices(1 + -(-spare // length))[:, None]
        whole = np.full((len(frames), length), NO_WAIT, dtype=np.int32)
        whole[:, events] = after + frames * lengths[wait.source]
        table = whole.reshape(-1)[: length + spare]
        reach = min(
            int(np.flatnonzero((table < 0) & (table != NO_WAIT)).max(initial=-1)) + 1, length
        )
        return Row(wait.track, wait.source, wait.delay, self._place(table), 0, reach, name)

    def _place(self, table: npt.NDArray[np.int32]) -> int:
        digest = xxhash.xxh3_128_digest(table.data)
        if digest not in self._starts:
            self._starts[digest] = sum(map(len, self._parts))
            self._parts.append(table)
        return self._starts[digest]
