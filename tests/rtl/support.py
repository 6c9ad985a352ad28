"""Writing a design's Verilog, and holding a simulation against the layers' schedules."""

import numpy as np

from leeboard.files import write_file
from leeboard.hardware.rtl import layer_sources, top_sources
from leeboard.hardware.schedule import layer_schedule

VALID, READY, TRANSFER = range(3)


def write_design(design, folder):
    for name, content in (layer_sources(design) | top_sources(design, 10.0, None)).items():
        write_file(folder / name, content)
    return folder


def assert_schedule_holds(design, layer, handshakes, op=None):
    """Given when its neighbours were willing, the schedule says when the layer is, to the cycle."""
    ins, outs = design.links_into(layer), design.links_from(layer)
    seen = [handshakes[link.tensor] for link in (*ins, *outs)]
    own = [READY] * len(ins) + [VALID] * len(outs)
    schedule = layer_schedule(op or layer.op)
    assert list(schedule.lengths[: len(seen)]) == [link.stream.beats for link in (*ins, *outs)]
    frames = len(seen[0]) // schedule.lengths[0]
    times = [rows[:, TRANSFER] for rows in seen]
    times += [np.zeros(frames * length, int) for length in schedule.lengths[len(seen) :]]
    for track in range(len(seen), len(times)):
        while not np.array_equal(times[track], later := _earliest(schedule, times, track)):
            times[track] = later
    for track, (rows, signal) in enumerate(zip(seen, own)):
        where = f"{layer.name}, port {track}: {layer.op.node.attrs}"
        np.testing.assert_array_equal(rows[:, signal], _earliest(schedule, times, track), where)
        np.testing.assert_array_equal(rows[:, TRANSFER], rows[:, :TRANSFER].max(axis=1), where)


def _earliest(schedule, times, track):
    earliest = np.concatenate([[0], times[track][:-1] + 1])
    frames = np.arange(len(earliest) // schedule.lengths[track])[:, None]
    for wait in schedule.waits:
        if wait.track == track:
            assert (np.diff(wait.events) > 0).all()
            assert (wait.after < schedule.lengths[wait.source]).all()
            events = frames * schedule.lengths[track] + wait.events
            after = frames * schedule.lengths[wait.source] + wait.after
            allowed = times[wait.source][after[after >= 0]] + wait.delay
            np.maximum.at(earliest, events[after >= 0], allowed)
    return earliest
