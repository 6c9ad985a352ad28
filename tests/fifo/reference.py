"""A slow, plain simulator of the layers' schedules, clock cycle by clock cycle."""

from collections import defaultdict
from fractions import Fraction

from leeboard.hardware.layers import spec_of


def measured_period(design):
    """Runs until the state repeats. Cycles a frame, or None for a deadlock."""
    lengths, rules = {}, defaultdict(list)
    for layer in design.layers:
        schedule = spec_of(layer).schedule()
        ports = [link.tensor for link in (*design.links_into(layer), *design.links_from(layer))]
        names = [*ports, *((layer.name, n) for n in range(len(ports), len(schedule.lengths)))]
        lengths.update(zip(names, schedule.lengths))
        for wait in schedule.waits:
            for event, after in zip(wait.events.tolist(), wait.after.tolist()):
                rules[names[wait.track], event].append((names[wait.source], after, wait.delay))
    memory = max(delay for each in rules.values() for *_, delay in each) + 1
    times = {track: [] for track in lengths}

    def may_fire(track, now):
        frame, event = divmod(len(times[track]), lengths[track])
        needs = [(s, frame * lengths[s] + after, delay) for s, after, delay in rules[track, event]]
        return times[track][-1:] != [now] and all(
            k < 0 or (k < len(times[s]) and times[s][k] + delay <= now) for s, k, delay in needs
        )

    seen, now = {}, 0
    while True:
        while firing := [track for track in times if may_fire(track, now)]:
            for track in firing:
                times[track].append(now)
        frames = min(len(times[track]) // length for track, length in lengths.items())
        state = tuple(
            (
                len(own) - frames * lengths[track],
                *(now - t for t in own[-memory:] if now - t < memory),
            )
            for track, own in times.items()
        )
        then, frames_then = seen.setdefault(state, (now, frames))
        if then != now:
            return Fraction(now - then, frames - frames_then) if frames > frames_then else None
        now += 1
