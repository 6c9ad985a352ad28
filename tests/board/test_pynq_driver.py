"""The driver's PYNQ transport, with a stand-in for `pynq` whose board is the simulated shell."""

import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from leeboard.hardware.shells.driver import Accelerator, DriverError, Pynq, accelerator
from leeboard.hardware.shells.driver.command import main
from leeboard.hardware.shells.driver.description import read_description
from tests.board.serial_bridge import simulator_of
from tests.board.support import assert_same
from tests.rtl.support import edit

pytestmark = pytest.mark.needs("verilator", "g++")


@pytest.fixture
def board(forked, tmp_path, monkeypatch):
    """Its buffers are cached, as a Zynq's are: only `flush` and `invalidate` reach the memory."""
    network, samples, expected = forked("Pynq-Z1")
    shell = simulator_of(network.output, None)
    shell.open(read_description(network.output / "driver"))
    state = SimpleNamespace(live=0, free=0x10000, shift=0, samples=samples, expected=expected)

    class Buffer(np.ndarray):
        def flush(self):
            shell._ask("store", self.address, self.tobytes().hex())

        def invalidate(self):
            self[:] = list(bytes.fromhex(shell._ask("load", self.address, len(self))))

        def freebuffer(self):
            state.live -= 1

    def allocate(shape, dtype):
        buffer = np.zeros(shape, dtype).view(Buffer)
        buffer.address, buffer.device_address = state.free, state.free + state.shift
        state.live, state.free = state.live + 1, state.free + (len(buffer) // 4096 + 1) * 4096
        return buffer

    def read(register):
        shell.sleep(2e-6)
        return shell.read(register)

    cells = {"accelerator": {"phys_addr": 0x4000_0000, "addr_range": 4096}}
    pynq = SimpleNamespace(
        Overlay=lambda bitfile, download: SimpleNamespace(ip_dict=cells),
        MMIO=lambda address, length: SimpleNamespace(read=read, write=shell.write),
        allocate=allocate,
    )
    monkeypatch.setitem(sys.modules, "pynq", pynq)
    state.folder = shutil.copytree(network.output / "driver", tmp_path / "driver")
    state.bitfile = tmp_path / "bitfile/fork.bit"
    state.bitfile.parent.mkdir()
    for suffix in (".bit", ".hwh"):
        state.bitfile.with_suffix(suffix).touch()
    yield state
    shell.close()


def test_a_batch_goes_in_parts_and_its_buffers_are_freed(board, monkeypatch):
    monkeypatch.setattr(accelerator, "_MOST_BATCH_BYTES", 1000)
    with Accelerator(Pynq(board.bitfile), board.folder) as driver:
        assert_same(driver.execute(board.samples), board.expected)
        assert board.live == 4
    assert board.live == 0


def test_the_command_finds_its_bitfile(board, tmp_path, capsys):
    np.savez(tmp_path / "x.npz", **board.samples)
    arguments = ["--inputfile", str(tmp_path / "x.npz"), "--outputfile", str(tmp_path / "y.npz")]
    assert main(board.folder, arguments) == 0
    assert_same(dict(np.load(tmp_path / "y.npz")), board.expected)
    board.bitfile.with_suffix(".hwh").unlink()
    assert (main(board.folder, arguments), "fork.hwh" in capsys.readouterr().err) == (2, True)


@pytest.mark.parametrize(
    ("shift", "told"),
    [(2**30, "DECERR for the buffer of s_axis_"), (4, "does not start on a word")],
)
def test_a_bad_address_has_its_cause_and_the_next_batch_is_right(board, shift, told):
    with Accelerator(Pynq(board.bitfile), board.folder) as driver:
        board.shift = shift
        with pytest.raises(DriverError, match=told):
            driver.execute({name: x[:3] for name, x in board.samples.items()})
        board.shift = 0
        assert_same(driver.execute(board.samples), board.expected)


def test_another_designs_bitstream_is_refused(board):
    edit(board.folder / "design.json", r'"identity": "\w+"', '"identity": "0123456789abcdef"')
    with pytest.raises(DriverError, match=r"fork\.bit has the design \w{16}, and this driver"):
        Accelerator(Pynq(board.bitfile), board.folder)


def test_the_identity_follows_from_every_weight(forked, tmp_path):
    from leeboard.artifacts.network import open_network
    from leeboard.hardware.boards import find_board
    from leeboard.hardware.shells import shell_for

    root, zynq = forked("Pynq-Z1")[0].output, find_board("Pynq-Z1")
    shell = shell_for(open_network(root).design, zynq, zynq.part, 10, 9600)
    rtl = shutil.copytree(root / "rtl", tmp_path / "rtl")
    assert f"{shell.identity(rtl):016x}" == read_description(root / "driver").identity
    weights = min(rtl.glob("memories/*weights.mem"))
    weights.write_bytes(bytes([weights.read_bytes()[0] ^ 1]) + weights.read_bytes()[1:])
    assert shell.identity(rtl) != shell.identity(root / "rtl")


def test_the_throughput_test_finds_the_streaming_rate(forked):
    network = forked("Pynq-Z1")[0]
    with network.driver() as driver:
        found = driver.throughput_test(500)
    streaming = network.latency_cycles + 499 * network.cycles_per_frame
    assert streaming <= found["cycles"] <= 1.05 * streaming
    assert found["throughput[images/s]"] == pytest.approx(1e8 / network.cycles_per_frame, rel=0.05)
