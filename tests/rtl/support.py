"""Writing a design's Verilog, and holding a simulation against the layers' schedules."""

import re
import subprocess

import numpy as np

from leeboard.hardware.layers import spec_of
from leeboard.hardware.rtl import layer_sources, top_sources
from leeboard.ops.finn.plumbing import Fifo
from leeboard.support.files import write_file
from tests.layers import design_of, make_layer

VALID, READY, TRANSFER = range(3)


def write_design(design, folder):
    for name, content in (layer_sources(design) | top_sources(design, 10.0, None)).items():
        write_file(folder / name, content)
    return folder


def assert_schedule_holds(design, layer, handshakes):
    """Given when its neighbours were willing, the schedule says when the layer is, to the cycle."""
    ins, outs = design.links_into(layer), design.links_from(layer)
    seen = [handshakes[link.tensor] for link in (*ins, *outs)]
    if isinstance(layer.op, Fifo) and layer.op.depth == 0:
        np.testing.assert_array_equal(*seen)
        return
    own = [READY] * len(ins) + [VALID] * len(outs)
    schedule = spec_of(layer).schedule()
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


def run_tool(folder, *command):
    """All that a tool printed. It must succeed."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout + done.stderr


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count
    path.write_text(text)


def dense(name, source, width, height, rng, **attrs):
    """An MVAU from UINT2 to UINT2 that reads the tensor `source`."""
    thresholds = np.sort(rng.integers(-2 * width, width, (height, 3)))
    constants = [rng.integers(-2, 2, (width, height)), thresholds]
    attrs.update(MW=width, MH=height, weightDataType="INT2", accDataType="INT12")
    attrs.update(inputDataType="UINT2", outputDataType="UINT2")
    return make_layer("MVAU", name, constants, [source], **attrs)


def fifo(name, source, depth, stream):
    folded = (*stream.shape[:-1], stream.shape[-1] // stream.lanes, stream.lanes)
    attrs = {"depth": depth, "folded_shape": folded, "dataType": stream.datatype.name}
    return make_layer("StreamingFIFO", name, (), [source], **attrs)


def residual(channels, lanes, depth):
    """x + dense(x), with a FIFO on each branch: `skip_0` of `depth`, and `main_0` of 2."""
    folding = {"PE": lanes, "SIMD": lanes}
    shapes = dict.fromkeys(("lhs_shape", "rhs_shape", "out_shape"), (1, channels))
    types = {"lhs_dtype": "UINT2", "rhs_dtype": "UINT2", "out_dtype": "UINT3"}
    fork = make_layer(
        "DuplicateStreams", "fork_0", NumChannels=channels, PE=lanes, inputDataType="UINT2"
    )
    stream, branches = fork.op.out_streams[0], ["main_0_out0", "skip_0_out0"]
    layers = [
        fork,
        dense("dense_0", "fork_0_out0", channels, channels, np.random.default_rng(0), **folding),
        fifo("main_0", "dense_0_out0", 2, stream),
        fifo("skip_0", "fork_0_out1", depth, stream),
        make_layer("ElementwiseAdd", "join_0", (), branches, PE=lanes, **shapes, **types),
    ]
    return design_of(layers)
