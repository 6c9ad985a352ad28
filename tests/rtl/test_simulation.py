"""Stitched designs: rates, deadlocks, FIFO depths, and what a user can get wrong."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from leeboard.hardware import toolchain
from leeboard.hardware.rtl import simulate
from leeboard.hardware.rtl.steady_state import settled_period
from leeboard.support.errors import LeeboardError, MissingToolError
from tests.layers import design_of, evaluate, make_layer, random_inputs
from tests.rtl.support import (
    TRANSFER,
    assert_schedule_holds,
    dense,
    edit,
    fifo,
    residual,
    write_design,
)

pytestmark = pytest.mark.needs("verilator")


@pytest.fixture
def built(tmp_path):
    """A residual block of 8 beats and 64 cycles a frame, in a folder with an awkward name."""
    design = residual(channels=8, lanes=1, depth=20)
    inputs = random_inputs(design, np.random.default_rng(0), frames=5)
    return design, write_design(design, tmp_path / "a b $(c) 'd'"), inputs


def assert_outputs_right(design, inputs, result):
    assert result.deadlock is None
    expected = evaluate(design, inputs)[design.outputs[0].tensor]
    np.testing.assert_array_equal(result.outputs[0], expected)


@pytest.mark.parametrize("stall_seed", [None, 0, -5])
def test_every_link_carries_its_tensor_on_schedule(built, stall_seed):
    design, _, inputs = built
    result = simulate(*built, stall_seed=stall_seed, taps=True, trace=True)
    assert_outputs_right(design, inputs, result)
    for name, expected in evaluate(design, inputs).items():
        np.testing.assert_array_equal(result.tensors[name], expected)
        assert result.tensors[name].dtype == np.int64
    for layer in design.layers:
        assert_schedule_holds(design, layer, result.handshakes)


def test_timing_and_peak_fill_agree_with_the_handshakes(built):
    result = simulate(*built, trace=True)
    times = {name: rows[:, TRANSFER] for name, rows in result.handshakes.items()}
    assert result.cycles_per_frame == 64
    assert result.latency_cycles == times["join_0_out0"][7] - times["fork_0_in0"][0]
    written, read = times["fork_0_out1"], times["skip_0_out0"]
    fills = [np.sum(written <= cycle) - np.sum(read <= cycle) for cycle in written]
    assert result.peak_fill == {"main_0": 0, "skip_0": max(fills)}


def test_layers_join_directly_and_a_fifo_carries_depthwise_windows(tmp_path):
    rng = np.random.default_rng(0)
    types = {"inputDataType": "UINT2", "outputDataType": "UINT2"}

    def window(name, source, side, **attrs):
        attrs.update(types, IFMChannels=4, IFMDim=side, SIMD=2)
        return make_layer("ConvolutionInputGenerator", name, (), [source], **attrs)

    padding = {"ImgDim": 5, "Padding": (1, 1, 1, 1), "NumChannels": 4, "SIMD": 2}
    converter = {"shape": (1, 5, 5, 4), "inWidth": 2, "outWidth": 4, "dataType": "UINT2"}
    pool = {"Channels": 4, "PE": 2, "KernelSize": 2, "OutImgDims": 2, "Function": "MaxPool"}
    pool.update(InputDataType="UINT2", OutputDataType="UINT2")
    windows = window(
        "window_1", "regroup_0_out0", 5, ConvKernelDim=2, Stride=2, OFMDim=2, depthwise=1
    )
    layers = [
        make_layer("FMPadding", "pad_0", **padding, **types),
        window("window_0", "pad_0_out0", 7, ConvKernelDim=3, OFMDim=5),
        dense("dense_0", "window_0_out0", 36, 4, rng, SIMD=2, numInputVectors=(1, 5, 5)),
        make_layer("StreamingDataWidthConverter", "regroup_0", (), ["dense_0_out0"], **converter),
        windows,
        fifo("fifo_0", "window_1_out0", 3, windows.op.out_streams[0]),
        make_layer("Pool", "pool_0", (), ["fifo_0_out0"], **pool),
    ]
    design = design_of(layers)
    inputs = random_inputs(design, rng, frames=3)
    write_design(design, tmp_path)
    for stall_seed in (3, None):
        result = simulate(design, tmp_path, inputs, stall_seed=stall_seed, taps=True)
        for name, expected in evaluate(design, inputs).items():
            np.testing.assert_array_equal(result.tensors[name], expected, name)
    assert result.cycles_per_frame == 25 * 18 * 4


def test_a_deadlock_names_its_ring_at_once(built):
    result = simulate(*built, fifo_depths={"skip_0": 2})
    deadlock = result.deadlock
    assert set(deadlock.ring) == {"fork_0", "skip_0", "join_0", "main_0", "dense_0"}
    assert (deadlock.full, deadlock.empty) == (("skip_0",), ("main_0",))
    assert deadlock.cycle < 12
    assert "skip_0 (full) -> join_0" in str(deadlock)
    assert result.outputs[0].shape == (0, 1, 8)
    assert result.cycles_per_frame is None and result.latency_cycles is None


def test_stalls_are_not_taken_for_a_deadlock_and_do_not_hide_one(built):
    for seed in range(5):
        assert simulate(*built, fifo_depths={"skip_0": 5}, stall_seed=seed).deadlock is None
        assert simulate(*built, fifo_depths={"skip_0": 4}, stall_seed=seed).deadlock.ring


@pytest.mark.parametrize("depth", [0, 1, 5, 6, 20, 10**12])
def test_a_depth_given_at_run_time_keeps_the_schedule_of_that_depth(built, depth):
    design, _, inputs = built
    deep = max(depth, 5)
    result = simulate(
        *built, fifo_depths={"main_0": depth, "skip_0": deep}, stall_seed=1, trace=True
    )
    assert_outputs_right(design, inputs, result)
    for layer, chosen in zip(design.layers[2:4], (depth, deep)):
        resized = replace(layer, op=layer.op.with_attrs(depth=chosen))
        assert_schedule_holds(design, resized, result.handshakes)


def test_one_frame_gives_the_steady_state_of_a_ring_that_holds_few_beats(tmp_path):
    design = residual(channels=2, lanes=2, depth=1)
    write_design(design, tmp_path)
    inputs = random_inputs(design, np.random.default_rng(0), frames=1000)
    rates = []
    for depth in range(9):
        depths = {"skip_0": depth}
        long = simulate(design, tmp_path, inputs, fifo_depths=depths, trace=True)
        ends = long.handshakes["join_0_out0"][:, TRANSFER]
        rates.append(
            simulate(design, tmp_path, [inputs[0][:1]], fifo_depths=depths).cycles_per_frame
        )
        assert (
            rates[-1] == long.cycles_per_frame == pytest.approx((ends[-1] - ends[99]) / 900, 0.01)
        )
    assert rates == sorted(rates, reverse=True)
    assert rates[-1] == 1 and any(rate % 1 for rate in rates)


def test_a_run_has_not_settled_while_a_deep_fifo_may_still_close_its_ring():
    ends = [[50 + frame + 40 * (frame // 10)] for frame in range(40)]
    found = [settled_period(ends[:count], memory=10) for count in range(1, 41)]
    assert set(found) == {None, Fraction(5)}


def test_waveform_and_progress(built, tmp_path):
    design, calls = built[0], []
    simulate(*built, waveform=tmp_path / "new" / "w 1.vcd", progress=lambda *a: calls.append(a))
    assert "skip_0_out0_valid" in (tmp_path / "new" / "w 1.vcd").read_text()
    total = 5 * sum(link.stream.beats for link in design.links)
    assert calls == sorted(calls) and calls[-1] == (total, total)


def test_edits_to_memories_and_to_verilog_show(built):
    design, folder, inputs = built
    right = simulate(*built).outputs[0]
    edit(folder / "memories" / "dense_0_weights.mem", "[0-3]", "1")
    assert (simulate(*built).outputs[0] != right).any()
    write_design(design, folder)
    edit(folder / "leeboard_elementwise.v", r"a \+ b", "b")
    np.testing.assert_array_equal(simulate(*built).outputs[0], inputs[0])


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("endmodule", "", "cannot compile the Verilog"),
        ("assign out_valid = [^;]+", "assign out_valid = 1", "more beats"),
    ],
)
def test_broken_verilog_is_an_error_and_no_hang(built, pattern, replacement, message):
    edit(built[1] / "leeboard_queue.v", pattern, replacement)
    with pytest.raises(LeeboardError, match=message):
        simulate(*built, stall_seed=0)


def test_an_edited_fifo_is_not_swapped_for_the_resizable_one(built):
    edit(built[1] / "leeboard_fifo.v", "!full", "1")
    with pytest.raises(LeeboardError, match="cannot change FIFO depths"):
        simulate(*built, fifo_depths={"skip_0": 9})


@pytest.mark.parametrize("name", ["files.f", "dense_0.v", "memories/dense_0_weights.mem"])
def test_a_missing_file_is_named(built, name):
    (built[1] / name).unlink()
    with pytest.raises(LeeboardError, match=name):
        simulate(*built)


def test_bad_arguments(built):
    design, folder, (values,) = built
    with pytest.raises(LeeboardError, match="did you mean 'skip_0'"):
        simulate(*built, fifo_depths={"skip": 1})
    with pytest.raises(LeeboardError, match="cannot hold -1"):
        simulate(*built, fifo_depths={"skip_0": -1})
    for inputs in ([], [values[:0]], [values[..., :7]], [values, values]):
        with pytest.raises(LeeboardError, match="reads frames of"):
            simulate(design, folder, inputs)
    with pytest.raises(LeeboardError, match="holds 4, which is no UINT2"):
        simulate(design, folder, [np.full_like(values, 4)])


def test_a_missing_verilator_is_named(built, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingToolError, match="verilator"):
        simulate(*built)


def test_a_compiled_model_serves_a_copy_of_its_folder_and_several_runs_at_once(built, tmp_path):
    design, folder, inputs = built
    simulate(*built)
    kept = sorted((toolchain.cache_dir() / "rtlsim").iterdir())
    copy = shutil.copytree(folder, tmp_path / "moved")
    with ThreadPoolExecutor(2) as pool:
        for result in pool.map(lambda place: simulate(design, place, inputs), (folder, copy)):
            assert_outputs_right(design, inputs, result)
    assert sorted((toolchain.cache_dir() / "rtlsim").iterdir()) == kept


def test_an_interrupt_kills_the_simulator(built, monkeypatch):
    simulate(*built)
    started, popen = [], toolchain.subprocess.Popen
    monkeypatch.setattr(
        toolchain.subprocess, "Popen", lambda *a, **k: started.append(popen(*a, **k)) or started[-1]
    )

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(*built, progress=interrupt)
    with pytest.raises(ProcessLookupError):
        os.kill(started[-1].pid, 0)
