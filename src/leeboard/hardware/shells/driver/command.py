"""The driver as a command. Where FINN's driver has the same option, it has FINN's name."""

import argparse
import json
import os
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .accelerator import Accelerator
from .description import Array, Description, DriverError, read_description
from .transports import Pynq, SerialPort, Transport


def main(folder: Path, arguments: Sequence[str] | None = None) -> int:
    """`folder` holds `design.json`. Returns the exit status."""
    parser = argparse.ArgumentParser(description="Run a Leeboard accelerator on its board.")
    parser.add_argument("--exec_mode", choices=["execute", "throughput_test"], default="execute")
    parser.add_argument("--inputfile", type=Path, default="input.npy", help=".npy, or .npz by name")
    parser.add_argument("--outputfile", type=Path, help="default: output.npy; for several, .npz")
    parser.add_argument("--batchsize", type=int, default=1000, help="of the throughput test")
    parser.add_argument("--device", default="/dev/ttyUSB0", help="the serial port of a ULX3S")
    parser.add_argument("--bitfile", type=Path, help="for PYNQ; default: the one in ../bitfile")
    parser.add_argument("--timeout", type=float, help="seconds for which no data may move")
    options = parser.parse_args(arguments)
    try:
        design = read_description(folder)
        transport: Transport = SerialPort(options.device)
        if design.shell != "uart":
            transport = Pynq(options.bitfile or folder.parent / "bitfile" / design.bitfile)
        if options.exec_mode == "throughput_test":
            with Accelerator(transport, folder, options.timeout) as accelerator:
                print(json.dumps(accelerator.throughput_test(options.batchsize), indent=2))
            return 0
        inputs = _load(options.inputfile, design)
        target = options.outputfile or Path("output.npz" if design.outputs[1:] else "output.npy")
        if target.exists() and target.samefile(options.inputfile):
            raise DriverError(f"{target} is the input file", "choose another --outputfile")
        with Accelerator(transport, folder, options.timeout) as accelerator:
            _save(target, accelerator.execute(inputs))
        print(f"Wrote {target}")
    except DriverError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def _load(path: Path, design: Description) -> Array | dict[str, Array]:
    """In an .npz file, a lone input may be named `x`."""
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            names = [tensor.name for tensor in design.inputs]
            if len(names) == 1 and names[0] not in loaded and "x" in loaded:
                return np.asarray(loaded["x"])
            return {name: loaded[name] for name in names if name in loaded}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DriverError(
            f"cannot read {path}: {error}", "write it with numpy.save or numpy.savez"
        ) from error


def _save(path: Path, outputs: Array | dict[str, Array]) -> None:
    """The file appears whole, or not at all. In an .npz file, a lone output is named `y`."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            if isinstance(outputs, np.ndarray) and path.suffix != ".npz":
                np.save(file, outputs)
            else:
                named = outputs if isinstance(outputs, dict) else {"y": outputs}
                with zipfile.ZipFile(file, "w") as archive:
                    for name, array in named.items():
                        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                            np.save(member, array)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise DriverError(
            f"cannot write {path}: {error.strerror}", "choose another --outputfile"
        ) from error
