"""The driver's side of the serial protocol, which `leeboard_serial_control.v` describes."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from .description import Description, DriverError, stall_error
from .transports import Line

IDENTIFY, RESET, WRITE, READ = range(4)
RING_BYTES = 2048
_FLAG, _ESCAPE = b"\x7e", b"\x7d"
_REQUEST, _REPLY = struct.Struct("<BBBHH"), struct.Struct("<BHH")
# The headers, checksums and flags of a request and its reply.
_OVERHEAD_BYTES = 24
_SHORTEST, _ATTEMPTS = 8, 16


class Reply(NamedTuple):
    head: int
    tail: int
    data: bytes


def framed(body: bytes) -> bytes:
    packet = body + struct.pack("<I", zlib.crc32(body))
    return _FLAG + packet.replace(_ESCAPE, b"\x7d\x5d").replace(_FLAG, b"\x7d\x5e") + _FLAG


def unframed(text: bytes) -> bytes | None:
    """The body of what stood between two flags; None if it is damaged."""
    packet = text.replace(b"\x7d\x5e", _FLAG).replace(b"\x7d\x5d", _ESCAPE)
    body = packet[:-4]
    is_intact = len(body) >= _REPLY.size and packet[-4:] == struct.pack("<I", zlib.crc32(body))
    return body if is_intact else None


class SerialShell:
    """One request is under way at a time. `retries` counts those that had to be sent again."""

    def __init__(self, line: Line, design: Description, patience: float) -> None:
        self._line, self._design, self._patience = line, design, patience
        self._tag = 0
        # Packets get shorter on a line that loses them, and longer again on one that does not.
        self._longest = RING_BYTES
        self.retries = 0
        self.cycles: int | None = None

    def identity(self) -> int:
        return int.from_bytes(self._request(IDENTIFY).data, "little")

    def transfer(self, inputs: Sequence[bytes], frames: int) -> list[bytes]:
        """The bytes of each output for these bytes of each input."""
        self._request(RESET)
        ports = self._design.output_ports
        sent, used = [0] * len(inputs), [0] * len(inputs)
        outputs, wanted = [bytearray() for _ in ports], [frames * p.frame_bytes for p in ports]
        moved_at, pause = self._line.now(), 0.0
        while list(map(len, outputs)) != wanted:
            started, before = self._line.now(), (*sent, *used, *map(len, outputs))
            for port, data in enumerate(inputs):
                if used[port] < len(data):
                    sent[port], used[port] = self._write(port, data, sent[port], used[port])
            for port, (data_so_far, size) in enumerate(zip(outputs, wanted), len(inputs)):
                if len(data_so_far) < size:
                    data_so_far += self._read(port, len(data_so_far), size)
            if before != (*sent, *used, *map(len, outputs)):
                moved_at, pause = self._line.now(), 0.0
            elif started - moved_at > self._patience:
                every = (*self._design.input_ports, *ports)
                done = [n // p.frame_bytes for n, p in zip((*used, *map(len, outputs)), every)]
                raise stall_error(self._design, started - moved_at, frames, done)
            else:
                pause = min(2 * pause + self._line.byte_seconds, self._patience / 16, 0.02)
                self._line.sleep(pause)
        return list(map(bytes, outputs))

    def _write(self, port: int, data: bytes, sent: int, used: int) -> tuple[int, int]:
        """The bytes that the shell has now taken, and those that it has passed on."""
        offered = data[sent : used + RING_BYTES]
        reply = self._request(WRITE, port, sent, len(offered), offered)
        taken, held = (reply.head - sent) % 2**16, (reply.head - reply.tail) % 2**16
        if taken > len(offered) or sent + taken - held < used:
            raise self._out_of_step()
        return sent + taken, sent + taken - held

    def _read(self, port: int, received: int, size: int) -> bytes:
        reply = self._request(READ, port, received, size - received)
        if reply.tail != received % 2**16:
            raise self._out_of_step()
        return reply.data

    def _request(
        self, command: int, port: int = 0, offset: int = 0, most: int = 0, data: bytes = b""
    ) -> Reply:
        heard = 0
        for _ in range(_ATTEMPTS):
            self._tag, length = (self._tag + 1) % 256, min(most, self._longest)
            header = _REQUEST.pack(self._tag, command, port, offset % 2**16, length)
            self._line.send(framed(header + data[:length]))
            reply, count = self._await_reply(length)
            if reply is not None:
                self._longest = min(self._longest + self._longest // 8, RING_BYTES)
                return reply
            self._longest = max(self._longest // 2, _SHORTEST)
            self.retries, heard = self.retries + 1, heard + count
        if heard:
            raise DriverError(
                f"{self._line} sent {heard:,} bytes in {_ATTEMPTS} attempts, but no whole reply",
                f"check that the bitstream is this build's, at {self._design.baud_rate} baud, "
                "and try another cable",
            )
        raise DriverError(
            f"nothing answers on {self._line}, after {_ATTEMPTS} attempts",
            f"load {self._design.bitfile} into the board, and check that this is its port",
        )

    def _await_reply(self, length: int) -> tuple[Reply | None, int]:
        """The reply to the last request, if it comes in time, and the count of bytes heard."""
        line, heard, rest = self._line, 0, b""
        # Escapes can double a packet.
        deadline = line.now() + line.slack + 2 * (length + _OVERHEAD_BYTES) * line.byte_seconds
        while (left := deadline - line.now()) > 0:
            arrived = line.receive(left)
            heard += len(arrived)
            *packets, rest = (rest + arrived).split(_FLAG)
            for body in filter(None, map(unframed, packets)):
                tag, head, tail = _REPLY.unpack_from(body)
                if tag == self._tag:
                    return Reply(head, tail, body[_REPLY.size :]), heard
        return None, heard

    def _out_of_step(self) -> DriverError:
        return DriverError(
            f"the shell on {self._line} has lost its place in the batch",
            "the board was reset, or another program is using it; run the batch again",
        )
