"""`design.json`: what the driver knows of its accelerator."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
FORMAT_VERSION = 1
DESCRIPTION = "design.json"


class DriverError(Exception):
    """What went wrong, and what to do about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}\n  fix: {self.remedy}"


@dataclass(frozen=True)
class Tensor:
    """An input or an output of the model. `key` is its name in the host's steps.

    `values` are the least, the most and the step between them; None allows any number.
    """

    name: str
    key: str
    shape: Sequence[int]
    dtype: str
    datatype: str
    values: Sequence[float] | None

    def require_allowed(self, array: Array) -> None:
        if self.values is None:
            return
        low, high, step = self.values
        exact = array.astype(np.float64)
        with np.errstate(invalid="ignore"):
            allowed = (exact >= low) & (exact <= high) & ((exact - low) % step == 0)
        if not allowed.all():
            raise DriverError(
                f"{self.name!r} is given {array[~allowed].flat[0]}, which is no {self.datatype}",
                "scale and round the samples as the network was trained",
            )


@dataclass(frozen=True)
class Port(Tensor):
    """A stream of the accelerator."""

    lanes: int
    frame_bytes: int


@dataclass(frozen=True)
class Description:
    """No frame takes more than `most_cycles` from its first beat in to its last beat out."""

    identity: str
    board: str
    shell: str
    clock_hz: float
    baud_rate: int | None
    bitfile: str
    most_cycles: int
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    input_ports: Sequence[Port]
    output_ports: Sequence[Port]
    before: Sequence[Mapping[str, Any]]
    after: Sequence[Mapping[str, Any]]


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields.pop("format_version")) != FORMAT_VERSION:
            raise DriverError(
                f"{path} has format {version}, and this driver reads {FORMAT_VERSION}",
                "use the driver that was written with it",
            )
        for key in ("inputs", "outputs"):
            fields[key] = [Tensor(**each) for each in fields[key]]
        for key in ("input_ports", "output_ports"):
            fields[key] = [Port(**each) for each in fields[key]]
        return Description(**fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DriverError(
            f"cannot read {path}: {error}", "copy the whole driver folder of the build again"
        ) from error


def stall_error(
    design: Description, seconds: float, frames: int, done: Sequence[int]
) -> DriverError:
    """`done` are the frames that have passed each port, inputs first."""
    ports = (*design.input_ports, *design.output_ports)
    counts = ", ".join(f"{count} passed {port.name}" for port, count in zip(ports, done))
    return DriverError(
        f"the accelerator has moved no data for {seconds:.3g} s: of {frames} frames, {counts}",
        "if the design was edited or given FIFO depths, look for a deadlock with `leeboard run "
        "--backend rtlsim`; otherwise check its clock, and load the bitstream again",
    )
