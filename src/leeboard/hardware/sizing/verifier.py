"""Checks a certificate against a design. It searches for nothing, and shares no code with the
sizer: only the layers' schedules have to be trusted.
"""

import graphlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from leeboard.hardware.design import Design, Layer
from leeboard.hardware.layers import spec_of
from leeboard.hardware.schedule import Indices, Wait
from leeboard.hardware.sizing.certificate import Certificate, Witness
from leeboard.ops.finn.plumbing import Fifo

Waits = Mapping[tuple[int, int], Wait]


class Flaw(NamedTuple):
    """A claim that the certificate does not prove, and the layer at which that shows."""

    problem: str
    layer: str | None = None


def verify(design: Design, certificate: Certificate) -> Flaw | None:
    """The first flaw, or None if every claim is proved."""
    return next(_Verifier(design, certificate).flaws(), None)


class _Verifier:
    """Tracks are numbered as the certificate lists them, and `waits` use those numbers."""

    def __init__(self, design: Design, certificate: Certificate) -> None:
        self.design, self.certificate = design, certificate
        self.lengths = [link.stream.beats for link in design.inputs]
        self.tracks: list[list[int]] = []
        self.waits: dict[tuple[int, int], Wait] = {}
        of_tensor = {link.tensor: track for track, link in enumerate(design.inputs)}
        for place, layer in enumerate(design.layers):
            schedule = spec_of(layer).schedule()
            inputs = [of_tensor[link.tensor] for link in design.links_into(layer)]
            first = len(self.lengths)
            self.lengths += schedule.lengths[len(inputs) :]
            own = range(first, len(self.lengths))
            of_tensor.update(zip(layer.node.outputs, own))
            self.tracks.append([*inputs, *own])
            self.waits.update(self._placed(place, schedule.waits))

    def _placed(self, place: int, waits: tuple[Wait, ...]) -> Waits:
        tracks = self.tracks[place]
        return {
            (place, number): replace(wait, track=tracks[wait.track], source=tracks[wait.source])
            for number, wait in enumerate(waits)
            if len(wait.events)
        }

    def flaws(self) -> Iterator[Flaw]:
        for link, problem in self.design.mismatches():
            yield Flaw(f"on {link.tensor}, {problem}")
        if [len(times) for times in self.certificate.times] != self.lengths:
            yield Flaw("its schedule is that of a design with other layers or another folding")
        yield from self._schedule_flaws()
        yield from self._pace_flaws()
        if (limit := self.certificate.limit) is not None:
            yield from self._binding_flaws(limit)

    def _schedule_flaws(self) -> Iterator[Flaw]:
        """The hardware acts as early as it may, so it is never behind a schedule that is legal."""
        times = self.certificate.times
        period, cycle = self.certificate.period.as_integer_ratio()
        if any(np.diff(each, append=each[0] + period).min() < cycle for each in times):
            yield Flaw("its schedule has two beats of one stream in one cycle")
        at_once: dict[int, set[int]] = {}
        for (place, _), wait in self.waits.items():
            frames, events = np.divmod(wait.after, self.lengths[wait.source])
            # In floats, which are exact for every time in range, and cannot wrap round.
            earliest = times[wait.source][events] + frames * float(period) + wait.delay * cycle
            if (times[wait.track][wait.events] < earliest).any():
                name = self.design.layers[place].name
                yield Flaw(f"{name} cannot keep to its schedule", name)
            if wait.delay == 0 and frames.max() == 0:
                at_once.setdefault(wait.track, set()).add(wait.source)
        # Events that wait for each other with no delay fit any schedule, and still never happen.
        try:
            graphlib.TopologicalSorter(at_once).prepare()
        except graphlib.CycleError:
            yield Flaw("streams wait for each other within one cycle")

    def _pace_flaws(self) -> Iterator[Flaw]:
        period, pace = self.certificate.period, self.certificate.pace
        delay, frames = (max(self.lengths), 1) if pace is None else self._measure(pace, self.waits)
        if not frames or delay < frames * period:
            yield Flaw(f"nothing in it shows that a frame takes as long as {period} cycles")

    def _binding_flaws(self, limit: Fraction) -> Iterator[Flaw]:
        if limit < self.certificate.period:
            yield Flaw(f"the design does not keep its own limit of {limit} cycles a frame")
        for place, layer in enumerate(self.design.layers):
            if isinstance(layer.op, Fifo):
                witness = self.certificate.binding.get(place)
                waits = self._with_depth(place, layer, layer.op.depth - 1)
                delay, frames = self._measure(witness, waits) if witness else (0, None)
                if frames is None or (frames and delay <= frames * limit):
                    yield Flaw(f"nothing in it shows that {layer.name} needs its depth", layer.name)

    def _with_depth(self, place: int, fifo: Layer, depth: int) -> Waits:
        """At depth 0 the FIFO is gone, and the track of its reads is that of its writes."""
        if depth:
            waits = spec_of(fifo.with_attrs(depth=depth)).schedule().waits
            return {**self.waits, **self._placed(place, waits)}
        written, read = self.tracks[place]
        merged = {read: written}
        return {
            key: replace(
                w, track=merged.get(w.track, w.track), source=merged.get(w.source, w.source)
            )
            for key, w in self.waits.items()
            if key[0] != place
        }

    def _measure(self, witness: Witness, waits: Waits) -> tuple[int, int | None]:
        """The delay round a cycle, and the frames that it spans; None if it is no cycle."""
        rows: Indices = np.zeros((4, len(witness.hops)), dtype=np.int64)
        track, source, delay, after = rows
        for number, key in enumerate(witness.waits):
            if key not in waits:
                return 0, None
            wait, here = waits[key], np.flatnonzero(witness.hops == number)
            entries = np.searchsorted(wait.events, witness.events[here]) % len(wait.events)
            if (wait.events[entries] != witness.events[here]).any():
                return 0, None
            track[here], source[here], delay[here] = wait.track, wait.source, wait.delay
            after[here] = wait.after[entries]
        if (source != np.roll(track, -1)).any():
            return 0, None
        frames, steps = np.divmod(
            after - np.roll(witness.events, -1), np.take(self.lengths, source)
        )
        return int(delay.sum() + steps.sum()), -int(frames.sum())
