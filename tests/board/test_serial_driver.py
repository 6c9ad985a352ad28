"""The driver and the serial shell, over lines that lose and damage bytes."""

import os
import random
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from leeboard.hardware.shells.driver import Accelerator, DriverError, Pynq, SerialPort
from tests.board.serial_bridge import simulator_of, terminal_to
from tests.board.support import assert_same
from tests.rtl.support import edit

pytestmark = pytest.mark.needs("verilator", "g++")


@pytest.fixture
def serial(forked):
    return forked("ULX3S-45F")


def first(arrays, count):
    return {name: array[:count] for name, array in arrays.items()}


def noisy(seed, rate, faults):
    """Drops, flips and repeats bytes, or turns them into flags and escapes, and counts each."""
    rng = random.Random(seed)

    def damaged(byte):
        if rng.random() >= rate:
            return [byte]
        kinds = {"dropped": [], "flipped": [byte ^ 1 << rng.randrange(8)], "doubled": [byte] * 2}
        kinds |= {"flag": [0x7E], "escape": [0x7D]}
        faults[kind := list(kinds)[faults.total() % len(kinds)]] += 1
        return kinds[kind]

    return lambda data: bytes(each for byte in data for each in damaged(byte))


def test_through_a_pseudo_terminal_with_dropped_and_corrupted_bytes(serial):
    network, samples, expected = serial
    out, back = Counter(), Counter()
    with (
        terminal_to(network.output, noisy(1, 0.01, out), noisy(2, 0.004, back)) as device,
        Accelerator(SerialPort(device, slack=0.1), network.output / "driver") as driver,
    ):
        assert_same(driver.execute(first(samples, 25)), first(expected, 25))
    assert all(faults[kind] for faults in (out, back) for kind in ("dropped", "flipped"))
    assert driver.retries >= 5


def test_the_copied_driver_needs_only_numpy(serial, tmp_path):
    network, samples, expected = serial
    folder = shutil.copytree(network.output / "driver", tmp_path / "driver")
    (packages := tmp_path / "packages").mkdir()
    for path in (home := os.path.dirname(np.__file__)), f"{home}.libs":
        (packages / os.path.basename(path)).symlink_to(path)
    np.savez(tmp_path / "x.npz", **samples)

    def command(*arguments):
        words = [sys.executable, "-S", folder / "driver.py", *arguments]
        settings = {"PYTHONPATH": str(packages), "OPENBLAS_NUM_THREADS": "1"}
        return subprocess.run(words, cwd=tmp_path, env=settings, capture_output=True, text=True)

    with terminal_to(network.output) as device:
        assert command("--device", device, "--inputfile", "x.npz").returncode == 0
        tested = command("--device", device, "--exec_mode", "throughput_test", "--batchsize", "5")
    assert_same(dict(np.load(tmp_path / "output.npz")), expected)
    assert '"throughput[images/s]"' in tested.stdout
    for arguments, told in (
        (("--inputfile", "none.npy"), "cannot read none.npy"),
        (("--inputfile", "x.npz", "--outputfile", "x.npz"), "is the input file"),
        (("--inputfile", "x.npz", "--device", "x.npz"), "cannot open x.npz as a serial port"),
    ):
        failed = command(*arguments)
        assert (failed.returncode, told in failed.stderr, "Traceback" in failed.stderr) == (
            2,
            True,
            False,
        )


@pytest.mark.parametrize("direction", ["send", "receive"])
@pytest.mark.parametrize(
    "fault", [lambda _: b"", lambda byte: bytes([byte ^ 4])], ids=["lost", "wrong"]
)
def test_any_one_byte_may_be_lost_or_wrong(serial, direction, fault):
    network, samples, expected = serial
    line, passed, place = simulator_of(network.output), 0, -1

    def spoilt(data):
        nonlocal passed
        at, passed = place - passed, passed + len(data)
        return data[:at] + fault(data[at]) + data[at + 1 :] if 0 <= at < len(data) else data

    plain = getattr(line, direction)
    setattr(
        line, direction, lambda x: plain(spoilt(x)) if direction == "send" else spoilt(plain(x))
    )
    with Accelerator(line, network.output / "driver") as driver:
        passed = 0
        driver.execute(first(samples, 1))
        for place in range(total := passed):  # noqa: B007
            passed = 0
            assert_same(driver.execute(first(samples, 1)), first(expected, 1))
    assert driver.retries > total / 2


def test_a_batch_may_be_larger_than_the_rings_and_their_counters(serial):
    network, samples, expected = serial
    with network.driver() as driver:
        repeats = 2**16 // (60 * driver.design.output_ports[1].frame_bytes) + 1
        found = driver.execute({name: np.concatenate([x] * repeats) for name, x in samples.items()})
        assert driver.retries == 0
    assert_same(found, {name: np.concatenate([y] * repeats) for name, y in expected.items()})


@pytest.mark.slow
def test_at_the_boards_own_bit_rate(serial):
    network, samples, expected = serial
    assert "CYCLES_PER_BIT = 25)" in (network.output / "shell/fork_shell.v").read_text()
    with Accelerator(simulator_of(network.output, 25), network.output / "driver") as driver:
        assert_same(driver.execute(samples), expected)
        rate = driver.throughput_test(300)
    busiest = (rate["in_bandwidth[MB/s]"] + rate["out_bandwidth[MB/s]"]) * 1e6
    assert (driver.retries, 0.9 * 1e5 < busiest < 1e5) == (0, True)


@pytest.mark.parametrize(
    ("inward", "told"),
    [(lambda _: b"", "nothing answers on /dev/"), (lambda x: x[::2], "no whole reply")],
)
def test_a_line_that_never_works_is_told_apart_from_a_silent_one(serial, inward, told):
    root = serial[0].output
    with terminal_to(root, inward=inward) as device, pytest.raises(DriverError, match=told):
        Accelerator(SerialPort(device, slack=0.03), root / "driver")


def test_a_port_is_for_one_driver_and_a_driver_for_one_design(serial, tmp_path):
    root = serial[0].output
    other = shutil.copytree(root / "driver", tmp_path / "driver")
    edit(other / "design.json", r'"identity": "\w+"', '"identity": "0123456789abcdef"')
    with terminal_to(root) as device:
        with pytest.raises(DriverError, match="this driver is for 0123456789abcdef"):
            Accelerator(SerialPort(device), other)
        with (
            Accelerator(SerialPort(device), root / "driver"),
            pytest.raises(DriverError, match="another program"),
        ):
            Accelerator(SerialPort(device), root / "driver")
    with pytest.raises(DriverError, match="use SerialPort"):
        Accelerator(Pynq("fork.bit"), root / "driver")


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda x: x["x0"], "no samples for the input 'x1'"),
        (lambda x: x | {"x1": x["x1"][:3]}, "different numbers of samples"),
        (lambda x: x | {"x0": x["x0"][..., :5]}, r"has shape \[1, 6\]"),
        (lambda x: x | {"x0": x["x0"][:0]}, r"has shape \[1, 6\]"),
        (lambda x: x | {"x0": x["x0"] + 16}, "which is no UINT4"),
        (lambda x: x | {"x0": x["x0"] * np.nan}, "nan, which is no UINT4"),
        (lambda x: x | {"x1": x["x1"] * 0}, "which is no BIPOLAR"),
    ],
)
def test_bad_samples_are_refused(serial, change, told):
    network, samples, _ = serial
    with (
        Accelerator(simulator_of(network.output), network.output / "driver") as driver,
        pytest.raises(DriverError, match=told),
    ):
        driver.execute(change(samples))


@pytest.mark.slow
@pytest.mark.parametrize("board", ["ULX3S-45F", "Pynq-Z1"])
def test_a_design_that_stops_is_a_time_out_that_names_the_ports(board, forked, tmp_path):
    network, samples, _ = forked(board)
    root = shutil.copytree(network.output, tmp_path / "out")
    edit(root / "rtl/fork_top.v", r"assign m_axis_1_tvalid = \w+", "assign m_axis_1_tvalid = 1'b0")
    line = simulator_of(root, 4 if board.startswith("ULX") else None)
    with (
        Accelerator(line, root / "driver") as driver,
        pytest.raises(DriverError, match=r"of 60 frames, .*60 passed m_axis_0, 0 passed m_axis_1"),
    ):
        driver.execute(samples)
