import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from leeboard.hardware.hls import simulate, simulator
from leeboard.support.errors import LeeboardError, MissingToolError
from tests.hls.harness import assert_matches_numpy, write_sources
from tests.layers import design_of, make_layer, random_inputs

pytestmark = pytest.mark.needs("g++")


def depthwise_chain(names=("window_0", "queue_0", "filter_0")):
    window = {"ConvKernelDim": 2, "IFMDim": 3, "OFMDim": 2, "IFMChannels": 6, "SIMD": 3}
    queue = {"depth": 5, "folded_shape": (1, 2, 2, 8, 3), "dataType": "INT3"}
    unit = {"Channels": 6, "Kernel": 2, "Dim": 2, "PE": 3, "weightDataType": "INT21"}
    types = {"inputDataType": "INT3", "outputDataType": "INT3"}
    unit.update(types, outputDataType="INT11", noActivation=1)
    weights = np.arange(24).reshape(6, 1, 2, 2) - 11
    first = make_layer("ConvolutionInputGenerator", names[0], depthwise=1, **window, **types)
    second = make_layer("StreamingFIFO", names[1], reads=first.op.node.outputs, **queue)
    third = make_layer("VVAU", names[2], [weights], second.op.node.outputs, **unit)
    return design_of([first, second, third])


DESIGN = depthwise_chain()
INPUTS = random_inputs(DESIGN, np.random.default_rng(0))


@pytest.fixture
def folder(tmp_path):
    return write_sources(DESIGN, tmp_path / "a folder's $name")


def edit(path, old, new):
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


def line_at(source):
    path, line = source.rsplit(":", 1)
    return Path(path).read_text().splitlines()[int(line) - 1]


def test_taps_hold_every_link_even_a_depthwise_one_behind_a_fifo(folder):
    result, expected = assert_matches_numpy(DESIGN, folder, taps=True)
    np.testing.assert_equal(result.tensors, expected)


@pytest.mark.parametrize(
    "names",
    [
        ("M_PI_2", '"); abort(); // \\\n#error */', "int"),
        ("../../run_x_1", "x_1", "X_1"),
        ("leeboard_top", "[exec ls] $x {", "größe_1"),
    ],
)
def test_node_names_never_become_code(names, tmp_path):
    design = depthwise_chain(names)
    assert_matches_numpy(design, write_sources(design, tmp_path))


@pytest.mark.parametrize(
    ("file", "old", "new", "layer", "message", "code"),
    [
        ("vvau", "STEPS + step)", "STEPS + step + 1)", "filter_0", "out of bounds", "rom[row"),
        ("vvau", "C::PE + pe)", "C::PE + pe + 1)", "filter_0", "bit range", "beat.range"),
        (
            "sliding_window",
            "lines[in_ring(corner_slot + cursor.offset())]",
            "(&lines[0])[corner_slot + cursor.offset() + 1]",
            "window_0",
            "stack-buffer-overflow, in a read",
            "out.write",
        ),
    ],
    ids=["past a ROM", "past a beat", "past the line buffer"],
)
def test_a_read_out_of_bounds_is_laid_on_its_layer(folder, file, old, new, layer, message, code):
    edit(folder / "include" / f"{file}.hpp", old, new)
    result = simulate(DESIGN, folder, INPUTS, sanitize=True)
    (fault,) = result.faults
    assert (fault.layer, result.outputs) == (layer, [])
    assert message in fault.message
    assert code in line_at(fault.source)


def test_a_fault_in_inlined_code_is_laid_on_its_layer(folder, monkeypatch):
    monkeypatch.setattr(simulator, "_WORTH_OPTIMISING", 0)
    edit(folder / "include" / "vvau.hpp", "STEPS + step)", "STEPS + step + 1)")
    (fault,) = simulate(DESIGN, folder, INPUTS, sanitize=True).faults
    assert fault.layer == "filter_0"
    assert "rom[row" in line_at(fault.source)


@pytest.mark.parametrize(
    ("beats", "layer", "message", "code"),
    [
        (33, "queue_0", "the stream was read while empty (from window_0 to queue_0)", "in.read()"),
        (31, "filter_0", "the stream was read while empty (from queue_0 to filter_0)", "in.read()"),
    ],
)
def test_a_starved_layer_is_named(folder, beats, layer, message, code):
    edit(folder / "layers" / "queue_0.hpp", "BEATS = 32", f"BEATS = {beats}")
    (fault,) = simulate(DESIGN, folder, INPUTS).faults
    assert (fault.layer, fault.message) == (layer, message)
    assert code in line_at(fault.source)


def test_beats_left_over_are_a_fault(folder):
    edit(folder / "include" / "fifo.hpp", "(in, out);", "(in, out); out.write(0);")
    (fault,) = simulate(DESIGN, folder, INPUTS).faults
    assert fault.message == "beats were left in the stream (from queue_0 to filter_0)"
    assert "queue_0_out0" in line_at(fault.source)


def test_a_crash_without_sanitizers_is_a_fault(folder):
    edit(folder / "include" / "fifo.hpp", "(in, out);", "(in, out); abort();")
    (fault,) = simulate(DESIGN, folder, INPUTS).faults
    assert "SIGABRT" in fault.message


def test_binaries_are_shared_until_a_source_changes(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("LEEBOARD_CACHE", str(tmp_path / "a cache"))
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda _: simulate(DESIGN, folder, INPUTS), range(2))
    np.testing.assert_equal(first.outputs, second.outputs)
    (binary,) = (tmp_path / "a cache" / "cppsim").iterdir()
    inode = binary.stat().st_ino
    simulate(DESIGN, write_sources(DESIGN, tmp_path / "elsewhere"), INPUTS)
    assert [path.stat().st_ino for path in binary.parent.iterdir()] == [inode]

    (folder / "layers" / "filter_0_weights.inc").write_text("0")
    assert first.outputs[0].any()
    assert not simulate(DESIGN, folder, INPUTS).outputs[0].any()


def test_sources_that_do_not_compile(folder):
    edit(folder / "layers" / "queue_0.hpp", "BEATS = 32", "BEATS = oops")
    with pytest.raises(LeeboardError, match=r"layers/queue_0.hpp:\d+.*oops"):
        simulate(DESIGN, folder, INPUTS)


def test_missing_sources(tmp_path):
    with pytest.raises(LeeboardError, match="step_create_stitched_ip"):
        simulate(DESIGN, tmp_path / "absent", INPUTS)


@pytest.mark.parametrize(("variable", "message"), [("CXX", "CXX names"), ("PATH", "apt install")])
def test_a_missing_compiler(folder, monkeypatch, variable, message):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv(variable, str(folder / "absent"))
    with pytest.raises(MissingToolError, match=message):
        simulate(DESIGN, folder, INPUTS)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "one array for each input"),
        ([INPUTS[0][..., 1:]], r"reads frames of \[\[1, 3, 3, 6\]\]"),
        ([INPUTS[0][:0]], "one array for each input"),
        ([np.full_like(INPUTS[0], 4)], "holds 4, which is no INT3"),
    ],
)
def test_bad_inputs(folder, inputs, message):
    with pytest.raises(LeeboardError, match=message):
        simulate(DESIGN, folder, inputs)


def test_an_interrupt_kills_the_children_of_a_child(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    script = (
        "import pathlib, signal; from leeboard.hardware.toolchain import run_program;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "run_program(['sh', '-c', '(sleep 60; echo survived) > pipe & wait'], pathlib.Path())"
    )
    parent = subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE)
    with parent, pipe.open() as grandchild:
        time.sleep(0.5)
        parent.send_signal(signal.SIGINT)
        assert grandchild.read() == ""
        assert b"KeyboardInterrupt" in parent.stderr.read()
