"""What it costs to build today's networks at full size, with the default flow.

    python -m benchmarks.full_size FOLDER [NAME...]

`full_size_models.py` writes the folder. Each model is built in a process of its own, and verified
by the Python back end. That frame is then run through the C++, outside the time and the memory.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import leeboard
from benchmarks.measuring import cpu_seconds, peak_megabytes, print_header, print_row


def measure(path):
    with tempfile.TemporaryDirectory() as out:
        started, frame = cpu_seconds(), path.with_suffix(".npy")
        built = leeboard.build(path, out, verify_input_npy=frame)
        cost = f"{cpu_seconds() - started:.0f} s", f"{peak_megabytes():,.0f} MB"
        assert "stitched_python" in built.verified
        np.testing.assert_equal(built.run(frame, "cppsim"), built.run(frame))
        print_row(f"`{path.stem}`", *cost, f"{built.cycles_per_frame:,}", built.proof["verdict"])
        print(built, file=sys.stderr)


def main(folder, *names):
    print_header("model", "build", "peak memory", "cycles a frame", "proof")
    for path in sorted(Path(folder).glob("*.onnx")):
        if path.stem in names or not names:
            subprocess.run([sys.executable, "-m", __spec__.name, "--alone", path], check=False)


if __name__ == "__main__":
    measure(Path(sys.argv[2])) if sys.argv[1] == "--alone" else main(*sys.argv[1:])
