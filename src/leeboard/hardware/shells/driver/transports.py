"""The three ways to reach a shell: a serial port, PYNQ, and the simulator."""

import os
import select
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .description import Description, DriverError


class Transport(ABC):
    """`slack` is the time, in seconds, by which an answer may be later than the hardware's."""

    slack = 0.0

    @abstractmethod
    def open(self, design: Description) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Line(Transport):
    """A transport of bytes, each of which takes `byte_seconds`."""

    byte_seconds: float

    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self, timeout: float) -> bytes:
        """What has arrived, as soon as there is any; nothing after `timeout` seconds."""


class Bus(Transport):
    """A transport of registers, and of buffers that the shell reads and writes."""

    @abstractmethod
    def read(self, register: int) -> int: ...

    @abstractmethod
    def write(self, register: int, value: int) -> None: ...

    @abstractmethod
    def share(self, contents: Sequence[bytes]) -> list[int]:
        """The addresses of buffers with these contents. They replace the earlier ones."""

    @abstractmethod
    def fetch(self, number: int) -> bytes:
        """What that buffer holds now."""


class SerialPort(Line):
    """A serial device, such as /dev/ttyUSB0. `slack` covers its adapter's buffering."""

    def __init__(self, device: str | os.PathLike[str], slack: float = 0.2) -> None:
        self.device, self.slack = os.fspath(device), slack
        self._file = -1

    def __str__(self) -> str:
        return self.device

    def open(self, design: Description) -> None:
        import fcntl
        import termios

        speed = getattr(termios, f"B{design.baud_rate}", None)
        if speed is None or design.baud_rate is None:
            raise DriverError(
                f"this system's serial ports have no rate of {design.baud_rate} baud",
                "build again with another baud_rate, such as 115200",
            )
        self.byte_seconds = 10 / design.baud_rate
        try:
            self._file = os.open(self.device, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            characters = termios.tcgetattr(self._file)[6]
            characters[termios.VMIN], characters[termios.VTIME] = 1, 0
            raw = [0, 0, termios.CS8 | termios.CREAD | termios.CLOCAL, 0, speed, speed, characters]
            termios.tcsetattr(self._file, termios.TCSANOW, raw)
            termios.tcflush(self._file, termios.TCIOFLUSH)
        except BlockingIOError as error:
            raise DriverError(f"another program has {self} open", "close it there") from error
        except (OSError, termios.error) as error:
            raise DriverError(
                f"cannot open {self} as a serial port: {error.args[-1]}",
                "check the cable and the name, and that you are in the port's group (dialout)",
            ) from error

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1

    def send(self, data: bytes) -> None:
        with self._connected():
            # What a blocked port does not take is lost, and is sent again as after any loss.
            patience = self.slack + 2 * len(data) * self.byte_seconds
            while data and select.select([], [self._file], [], patience)[1]:
                data = data[os.write(self._file, data) :]

    def receive(self, timeout: float) -> bytes:
        with self._connected():
            if not select.select([self._file], [], [], timeout)[0]:
                return b""
            if data := os.read(self._file, 1 << 16):
                return data
            raise OSError("it has hung up")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DriverError(f"lost {self}: {error.args[-1]}", "check the cable") from error


class Pynq(Bus):
    """A Zynq or Kria board under PYNQ. Without `download`, the loaded bitstream is used."""

    slack = 1.0
    # The shell's name in the block design.
    CELL = "accelerator"

    def __init__(self, bitfile: str | os.PathLike[str], download: bool = True) -> None:
        self.bitfile, self._download = Path(bitfile), download
        self._buffers: list[Any] = []

    def __str__(self) -> str:
        return str(self.bitfile)

    def open(self, design: Description) -> None:
        for path in (self.bitfile, self.bitfile.with_suffix(".hwh")):
            if not path.is_file():
                raise DriverError(f"there is no {path}", "copy the build's bitfile folder here")
        try:
            import pynq
        except ImportError as error:
            raise DriverError(
                "the package pynq is not installed", "run this on the board, in PYNQ's Python"
            ) from error
        self._pynq = pynq
        try:
            self._overlay = pynq.Overlay(str(self.bitfile.absolute()), download=self._download)
        except (OSError, RuntimeError) as error:
            raise DriverError(
                f"PYNQ cannot load {self}: {error}", "run this on the board, as root"
            ) from error
        if (cell := self._overlay.ip_dict.get(self.CELL)) is None:
            raise DriverError(
                f"{self} has no block named {self.CELL}", "use the bitstream of this driver's build"
            )
        self._registers = pynq.MMIO(cell["phys_addr"], cell["addr_range"])

    def close(self) -> None:
        while self._buffers:
            self._buffers.pop().freebuffer()

    def read(self, register: int) -> int:
        return int(self._registers.read(register))

    def write(self, register: int, value: int) -> None:
        self._registers.write(register, value)

    def share(self, contents: Sequence[bytes]) -> list[int]:
        if list(map(len, contents)) != list(map(len, self._buffers)):
            self.close()
            for content in contents:
                try:
                    self._buffers.append(self._pynq.allocate((len(content),), np.uint8))
                except (RuntimeError, MemoryError) as error:
                    raise DriverError(
                        f"PYNQ has no {len(content):,} bytes of contiguous memory: {error}",
                        "send fewer samples at a time",
                    ) from error
        for buffer, content in zip(self._buffers, contents):
            buffer[:] = np.frombuffer(content, np.uint8)
            buffer.flush()
        return [int(buffer.device_address) for buffer in self._buffers]

    def fetch(self, number: int) -> bytes:
        self._buffers[number].invalidate()
        return bytes(self._buffers[number].tobytes())


class Simulator(Line, Bus):
    """The shell's Verilog, compiled with its `simulator.cpp`, and run in the `rtl` folder.

    Its time is the simulated clock's, so a slow simulation causes no time-out.
    """

    # The simulated line is as fast as the shell allows.
    CYCLES_PER_BIT = 4

    def __init__(self, program: Path, rtl_folder: Path) -> None:
        self._program, self._folder = program, rtl_folder
        self._process: subprocess.Popen[str] | None = None
        self._buffers: list[tuple[int, int]] = []
        self._cycle = 0

    def __str__(self) -> str:
        return "the simulator"

    def open(self, design: Description) -> None:
        self._clock_hz = design.clock_hz
        self.byte_seconds = 10 * self.CYCLES_PER_BIT / design.clock_hz
        self.slack = 2000 / design.clock_hz
        self._process = subprocess.Popen(
            [self._program],
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(BrokenPipeError), process:
                pass

    def now(self) -> float:
        return self._cycle / self._clock_hz

    def sleep(self, seconds: float) -> None:
        self._ask("run", self._cycles(seconds))

    def send(self, data: bytes) -> None:
        self._ask("send", data.hex())

    def receive(self, timeout: float) -> bytes:
        return bytes.fromhex(self._ask("receive", self._cycles(timeout)))

    def read(self, register: int) -> int:
        return int(self._ask("read", register))

    def write(self, register: int, value: int) -> None:
        self._ask("write", register, value)

    def share(self, contents: Sequence[bytes]) -> list[int]:
        self._buffers, address = [], 0x1000
        for content in contents:
            self._ask("store", address, content.hex())
            self._buffers.append((address, len(content)))
            address += -(-len(content) // 64) * 64
        return [address for address, _ in self._buffers]

    def fetch(self, number: int) -> bytes:
        return bytes.fromhex(self._ask("load", *self._buffers[number]))

    def _cycles(self, seconds: float) -> int:
        return int(seconds * self._clock_hz) + 1

    def _ask(self, *words: object) -> str:
        process = self._process
        assert process and process.stdin and process.stdout
        with suppress(BrokenPipeError):
            print(*words, file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer.startswith("@"):
            raise DriverError(
                f"the simulation failed: {answer.strip() or 'the simulator has ended'}",
                "if files of the build were changed or removed, build again",
            )
        cycle, _, result = answer[1:].strip().partition(" ")
        self._cycle = int(cycle)
        return result
