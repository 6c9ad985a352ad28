"""The driver's side of the memory-mapped shell, whose registers `leeboard_axi_control.v` lists."""

from collections.abc import Sequence

from .description import Description, DriverError, stall_error
from .transports import Bus

CONTROL, STATUS, IDENTITY, FRAMES, CYCLES = 0x00, 0x04, 0x08, 0x10, 0x18
ADDRESS, REMAINING, PORT_STRIDE = 0x40, 0x48, 16
START, ABORT = 1, 2
BUSY, DONE, BUS_ERROR, UNALIGNED, ABORTED = (1 << bit for bit in range(5))
_RESPONSES = {2: "SLVERR", 3: "DECERR"}


class MemoryShell:
    """`cycles` are those that the last batch took, by the shell's own counter."""

    def __init__(self, bus: Bus, design: Description, patience: float) -> None:
        self._bus, self._design, self._patience = bus, design, patience
        self._ports = (*design.input_ports, *design.output_ports)
        self.cycles: int | None = None
        self.retries = 0

    def identity(self) -> int:
        return self._read_pair(IDENTITY)

    def transfer(self, inputs: Sequence[bytes], frames: int) -> list[bytes]:
        """The bytes of each output for these bytes of each input."""
        bus = self._bus
        self._abort()
        blanks = [bytes(frames * port.frame_bytes) for port in self._design.output_ports]
        addresses = bus.share([*inputs, *blanks])
        for number, address in enumerate(addresses):
            bus.write(ADDRESS + PORT_STRIDE * number, address % 2**32)
            bus.write(ADDRESS + PORT_STRIDE * number + 4, address >> 32)
        bus.write(FRAMES, frames)
        bus.write(CONTROL, START)
        try:
            status = self._wait(frames)
        except BaseException:
            # The buffers may be freed next, and the DMA must not write to them then.
            self._abort()
            raise
        if not status & DONE:
            raise self._failure(status, addresses)
        self.cycles = self._read_pair(CYCLES)
        return [bus.fetch(number) for number in range(len(inputs), len(addresses))]

    def _wait(self, frames: int) -> int:
        bus, numbers = self._bus, range(len(self._ports))
        seen: list[int] = []
        moved_at = bus.now()
        while True:
            started = bus.now()
            done = [frames - bus.read(REMAINING + PORT_STRIDE * number) for number in numbers]
            if not (status := bus.read(STATUS)) & BUSY:
                return status
            if done != seen:
                seen, moved_at = done, bus.now()
            elif started - moved_at > self._patience:
                raise stall_error(self._design, started - moved_at, frames, done)
            bus.sleep(min(self._patience / 64, 1e-4))

    def _abort(self) -> None:
        """End any batch, such as one that an earlier program left running."""
        bus, deadline = self._bus, self._bus.now() + self._patience
        while bus.read(STATUS) & BUSY:
            if bus.now() > deadline:
                raise DriverError(
                    "the memory has not answered a burst of the shell's",
                    "check that its AXI port is connected and clocked; then restart the board",
                )
            bus.write(CONTROL, ABORT)
            bus.sleep(min(self._patience / 64, 1e-4))

    def _failure(self, status: int, addresses: Sequence[int]) -> DriverError:
        if status & BUS_ERROR:
            number, response = status >> 16 & 0xFF, _RESPONSES[status >> 8 & 3]
            return DriverError(
                f"the memory answered {response} for the buffer of {self._ports[number].name}, "
                f"at {addresses[number]:#x}",
                "check that the block design maps that address for the shell's AXI port",
            )
        if status & UNALIGNED:
            listed = ", ".join(f"{address:#x}" for address in addresses)
            return DriverError(
                f"a buffer does not start on a word of the bus: {listed}", "align them to 16 bytes"
            )
        return DriverError(
            "the batch was stopped from outside",
            "the shell was reset, or another program is using it; run the batch again",
        )

    def _read_pair(self, register: int) -> int:
        return self._bus.read(register) | self._bus.read(register + 4) << 32
