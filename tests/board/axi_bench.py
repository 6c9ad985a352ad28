"""cocotb's side of `test_axi_shell.py`: the shell against cocotbext-axi's RAM and AXI-Lite master.

The registers are spelt out here as the manual gives them, with none of the driver's code.
"""

import itertools
import json
import os
import random
from pathlib import Path

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.axi import AxiBus, AxiLiteBus, AxiLiteMaster, AxiRam

CASE = json.loads(Path(os.environ["LEEBOARD_CASE"]).read_text())
INPUTS, OUTPUTS = ([bytes.fromhex(text) for text in CASE[key]] for key in ("inputs", "outputs"))
FRAMES, WORD = CASE["frames"], CASE["bus_bytes"]
BUSY, DONE, BUS_ERROR, UNALIGNED, ABORTED = 1, 2, 4, 8, 16
GUARD = b"\xa5" * 2 * WORD
LIMIT = {"timeout_time": 2, "timeout_unit": "ms"}


class Bench:
    def __init__(self, dut):
        self.dut, self.bursts = dut, []
        clocked = {"clock": dut.ap_clk, "reset": dut.ap_rst_n, "reset_active_level": False}
        self.ram = AxiRam(AxiBus.from_prefix(dut, "m_axi"), size=2**40, **clocked)
        self.host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axi_control"), **clocked)
        dut.ap_rst_n.value = 0
        cocotb.start_soon(Clock(dut.ap_clk, 10, "ns").start())

    async def reset(self):
        self.dut.ap_rst_n.value = 0
        await ClockCycles(self.dut.ap_clk, 4)
        self.dut.ap_rst_n.value = 1
        await ClockCycles(self.dut.ap_clk, 2)

    def stall(self, seed):
        """Every channel of both buses pauses at random, in runs, and its handshakes are watched."""
        rng = random.Random(seed)
        for side in (self.ram, self.host):
            for part, names in ((side.read_if, "ar r"), (side.write_if, "aw w b")):
                for name in names.split():
                    runs = [[n % 2] * rng.choice((1, 1, 2, 3, 12)) for n in range(200)]
                    getattr(part, f"{name}_channel").set_pause_generator(
                        itertools.cycle(itertools.chain(*runs))
                    )
        for channel, payload in (
            ("ar", "addr len id"),
            ("aw", "addr len id"),
            ("w", "data strb last"),
        ):
            cocotb.start_soon(self._watch(channel, payload.split()))

    async def _watch(self, channel, payload):
        """What is offered stays as it is until it is taken. Bursts are noted."""
        valid, ready, *signals = (
            getattr(self.dut, f"m_axi_{channel}{name}") for name in ("valid", "ready", *payload)
        )
        waiting = None
        while True:
            await RisingEdge(self.dut.ap_clk)
            offered = [int(signal.value) for signal in signals] if valid.value else None
            assert waiting in (None, offered), channel
            waiting = None if ready.value else offered
            if offered and ready.value and channel != "w":
                self.bursts.append((offered[0], (offered[1] + 1) * WORD))

    async def start(self, frames, before_boundary=3):
        """Each buffer starts a few words before a multiple of 4 kB, between two guards."""
        self.frames, self.addresses = frames, []
        for number, whole in enumerate([*INPUTS, *OUTPUTS]):
            address = CASE["base"] + 0x10000 * (number + 1) - (before_boundary + number) * WORD
            content = self.part(whole) if number < len(INPUTS) else b"\xa5" * len(self.part(whole))
            self.ram.write(address - len(GUARD), GUARD + content + GUARD)
            await self.host.write_qword(0x40 + 16 * number, address)
            self.addresses.append(address)
        await self.host.write_dword(0x10, frames)
        await self.host.write_dword(0x00, 1)

    def part(self, whole):
        return whole[: len(whole) // FRAMES * self.frames]

    async def status(self):
        """Once the batch has ended."""
        while (status := await self.host.read_dword(0x04)) & BUSY:
            await ClockCycles(self.dut.ap_clk, 50)
        assert not (self.dut.m_axi_arvalid.value or self.dut.m_axi_awvalid.value)
        assert not (self.dut.m_axi_rvalid.value or self.dut.m_axi_wvalid.value)
        return status

    async def finish(self):
        assert await self.status() == DONE
        for address, whole in zip(self.addresses, [*INPUTS, *OUTPUTS]):
            expected = GUARD + self.part(whole) + GUARD
            assert self.ram.read(address - len(GUARD), len(expected)) == expected

    async def run(self, frames, **placing):
        await self.start(frames, **placing)
        await self.finish()

    async def in_mid_frame(self):
        """Until some frames of the first input have gone in, and a beat is on its way."""
        while await self.host.read_dword(0x48) > self.frames - 2:
            pass
        await RisingEdge(self.dut.ap_clk)
        assert await self.host.read_dword(0x04) == BUSY


async def ready_bench(dut):
    bench = Bench(dut)
    await bench.reset()
    return bench


@cocotb.test(**LIMIT)
async def batches_of_any_size_under_stalls_and_across_4_kb(dut):
    bench = await ready_bench(dut)
    bench.stall(1)
    assert await bench.host.read_qword(0x08) == CASE["identity"]
    for frames, words in ((1, 1), (0, 1), (3, 70), (FRAMES, 3)):
        await bench.run(frames, before_boundary=words)
    assert all(address // 4096 == (address + size - 1) // 4096 for address, size in bench.bursts)
    starts = {address for address, _ in bench.bursts}
    assert all(-(-address // 4096) * 4096 in starts for address in bench.addresses)


@cocotb.test(**LIMIT)
async def a_batch_keeps_the_streaming_rate(dut):
    bench = await ready_bench(dut)
    await bench.run(FRAMES)
    cycles = await bench.host.read_qword(0x18)
    assert CASE["streaming_cycles"] <= cycles <= 1.05 * CASE["streaming_cycles"]


@cocotb.test(**LIMIT)
@cocotb.parametrize(side=["read", "write"])
async def a_bus_error_is_reported_and_the_next_batch_is_right(dut, side):
    bench = await ready_bench(dut)
    bench.stall(2)
    port = len(INPUTS) - 1 if side == "read" else len(INPUTS) + len(OUTPUTS) - 1
    interface = getattr(bench.ram, f"{side}_if")
    working = getattr(interface, f"_{side}")

    async def failing(address, argument):
        if address == bench.addresses[port] + WORD:
            raise OSError("no memory here")
        return await working(address, argument)

    setattr(interface, f"_{side}", failing)
    await bench.start(FRAMES // 4)
    assert await bench.status() == BUS_ERROR | 2 << 8 | port << 16
    setattr(interface, f"_{side}", working)
    await bench.run(3)


@cocotb.test(**LIMIT)
async def a_reset_in_mid_frame_leaves_nothing_behind(dut):
    bench = await ready_bench(dut)
    await bench.start(FRAMES)
    await bench.in_mid_frame()
    await bench.reset()
    assert await bench.host.read_dword(0x04) == 0
    await bench.run(5)


@cocotb.test(**LIMIT)
async def an_abort_sees_its_bursts_through(dut):
    bench = await ready_bench(dut)
    bench.stall(3)
    await bench.start(FRAMES)
    await bench.in_mid_frame()
    await bench.host.write_dword(0x10, 1)
    await bench.host.write_dword(0x00, 2)
    assert (await bench.status(), await bench.host.read_dword(0x10)) == (ABORTED, FRAMES)
    await bench.run(5)


@cocotb.test(**LIMIT)
async def an_unaligned_buffer_is_refused(dut):
    bench = await ready_bench(dut)
    bench.stall(4)
    await bench.host.write_dword(0x10, 1)
    await bench.host.write_dword(0x50, 0x12345600)
    await bench.host.write_byte(0x50, 4)
    await bench.host.write_dword(0x00, 1)
    assert await bench.host.read_dword(0x50) == 0x12345604
    assert (await bench.status(), bench.bursts) == (UNALIGNED, [])
