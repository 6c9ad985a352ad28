"""The whole network, host nodes included, on any transport."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt

from .description import Array, DriverError, Port, Tensor, read_description
from .host_steps import HostSteps
from .memory_shell import MemoryShell
from .packing import pack, unpack
from .serial_shell import SerialShell
from .transports import Bus, Line, Transport

# Larger batches are sent in parts, since a board's contiguous memory is scarce.
_MOST_BATCH_BYTES = 16 << 20


class Accelerator:
    """Takes the source model's inputs, and returns its outputs.

    `folder` holds `design.json`; by default it is the one that this package is in. `timeout` is
    the time in seconds for which no data may move; by default it follows from the design.
    """

    def __init__(
        self,
        transport: Transport,
        folder: str | os.PathLike[str] | None = None,
        timeout: float | None = None,
    ) -> None:
        folder = Path(folder or Path(__file__).parent.parent)
        self.design = design = read_description(folder)
        self._host = HostSteps(folder, [*design.before, *design.after])
        self._transport = transport
        try:
            self._shell = self._connect(timeout)
            if (found := f"{self._shell.identity():016x}") != design.identity:
                raise DriverError(
                    f"{transport} has the design {found}, and this driver is for {design.identity}",
                    f"load {design.bitfile} of this driver's own build",
                )
        except BaseException:
            transport.close()
            raise

    def __enter__(self) -> "Accelerator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    @property
    def retries(self) -> int:
        """The serial requests that had to be sent again."""
        return self._shell.retries

    def execute(
        self, inputs: npt.ArrayLike | Mapping[str, npt.ArrayLike]
    ) -> Array | dict[str, Array]:
        """The output, one sample a row. Several inputs, or outputs, go by name."""
        design, given = self.design, self._samples(inputs)
        samples = len(next(iter(given.values())))
        size = sum(port.frame_bytes for port in (*design.input_ports, *design.output_ports))
        batch = max(_MOST_BATCH_BYTES // size, 1)
        parts = [
            self._run({key: rows[first : first + batch] for key, rows in given.items()})
            for first in range(0, samples, batch)
        ]
        outputs = {}
        for tensor, column in zip(design.outputs, zip(*parts)):
            rows = np.concatenate(column)
            outputs[tensor.name] = rows[:, 0] if rows.ndim > 2 and rows.shape[1] == 1 else rows
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))

    def throughput_test(self, frames: int = 1000) -> dict[str, float]:
        """Times one batch of zeros through the shell, and then the host's work for it.

        Where FINN's driver has a figure, the key is FINN's. On the simulator, all but the host's
        time is simulated.
        """
        if frames < 1:
            raise DriverError(f"a batch cannot have {frames} frames", "give 1 or more")
        design = self.design
        sent = [bytes(frames * port.frame_bytes) for port in design.input_ports]
        started = self._transport.now()
        received = self._shell.transfer(sent, frames)
        seconds, started = self._transport.now() - started, time.perf_counter()
        zeros = {each.key: np.zeros((frames, *each.shape), each.dtype) for each in design.inputs}
        values = self._host.run(design.before, zeros)
        for port in design.input_ports:
            pack(values[port.key], port.datatype, port.lanes)
        self._host.run(design.after, values | self._unpacked(received))
        results = {
            "batch_size": frames,
            "runtime[ms]": 1000 * seconds,
            "throughput[images/s]": frames / seconds,
            "in_bandwidth[MB/s]": sum(map(len, sent)) / seconds / 1e6,
            "out_bandwidth[MB/s]": sum(map(len, received)) / seconds / 1e6,
            "fclk[mhz]": design.clock_hz / 1e6,
            "host[ms]": 1000 * (time.perf_counter() - started),
        }
        return results | ({} if self._shell.cycles is None else {"cycles": self._shell.cycles})

    def _connect(self, timeout: float | None) -> SerialShell | MemoryShell:
        transport, design = self._transport, self.design
        is_serial = design.shell == "uart"
        if not isinstance(transport, Line if is_serial else Bus):
            raise DriverError(
                f"a design for the {design.board} cannot be reached through {transport}",
                "use SerialPort" if is_serial else "use Pynq",
            )
        transport.open(design)
        patience = timeout or 2 * design.most_cycles / design.clock_hz + 5 * transport.slack
        if is_serial and isinstance(transport, Line):
            return SerialShell(transport, design, patience)
        assert isinstance(transport, Bus)
        return MemoryShell(transport, design, patience)

    def _samples(self, inputs: npt.ArrayLike | Mapping[str, npt.ArrayLike]) -> dict[str, Array]:
        tensors = self.design.inputs
        names = [tensor.name for tensor in tensors]
        named = inputs if isinstance(inputs, Mapping) else {names[0]: inputs}
        if missing := [name for name in names if name not in named]:
            raise DriverError(
                f"there are no samples for the input {missing[0]!r}",
                f"give a dictionary of arrays named {', '.join(map(repr, names))}",
            )
        given = {tensor.key: _rows(tensor, np.asarray(named[tensor.name])) for tensor in tensors}
        if len(counts := {len(rows) for rows in given.values()}) > 1:
            raise DriverError(
                f"the inputs have different numbers of samples: {sorted(counts)}",
                "give each input one row for each sample",
            )
        return given

    def _run(self, given: Mapping[str, Array]) -> list[Array]:
        design, frames = self.design, len(next(iter(given.values())))

        def whole(rows: Array) -> Array:
            return np.broadcast_to(rows, (frames, *rows.shape[1:]))

        values = self._host.run(design.before, given)
        sent = [_packed(port, whole(values[port.key])) for port in design.input_ports]
        values |= self._unpacked(self._shell.transfer(sent, frames))
        values = self._host.run(design.after, values)
        return [whole(values[tensor.key]) for tensor in design.outputs]

    def _unpacked(self, received: Sequence[bytes]) -> dict[str, Array]:
        return {
            port.key: unpack(np.frombuffer(data, np.uint8), port.datatype, port.lanes)
            .reshape(-1, *port.shape)
            .astype(port.dtype)
            for port, data in zip(self.design.output_ports, received)
        }


def _rows(tensor: Tensor, array: Array) -> Array:
    """As [samples, *shape]. Axes of length 1 may be left out; any other change is refused."""
    wanted = [size for size in tensor.shape if size != 1]
    shapes = ([size for size in shape if size != 1] for shape in (array.shape, array.shape[1:]))
    if array.dtype.kind not in "biuf" or not array.size or wanted not in shapes:
        raise DriverError(
            f"the input {tensor.name!r} has shape {list(tensor.shape)}, and is given "
            f"{array.dtype}{list(array.shape)}",
            "give numbers of that shape, or a stack of them with samples along the first axis",
        )
    with np.errstate(all="ignore"):
        rows = array.astype(tensor.dtype, copy=False)
    if rows.dtype.kind != "f" and not np.array_equal(rows, array):
        raise DriverError(
            f"{tensor.name!r} is given {array[rows != array].flat[0]}, which is no {tensor.dtype}",
            f"convert the samples to {tensor.dtype}",
        )
    tensor.require_allowed(rows)
    return rows.reshape(-1, *tensor.shape)


def _packed(port: Port, frames: Array) -> bytes:
    if np.isnan(frames).any():
        raise DriverError(
            f"a sample puts NaN into {port.name}", "hardware has no NaN; remove it from the samples"
        )
    port.require_allowed(frames)
    return pack(frames, port.datatype, port.lanes).tobytes()
