"""How long the command takes to answer, and what a second build of the same model saves.

    python -m benchmarks.startup

These are seconds on the clock, for the whole process.
"""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import print_header, print_row


def seconds(*arguments, **settings):
    start = time.perf_counter()
    command = [sys.executable, "-m", "leeboard", *arguments]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | settings)
    return time.perf_counter() - start


def main():
    print_header("command", "time")
    median = sorted(map(seconds, ["--help"] * 9))[4]
    print_row("`leeboard --help`, the median of 9", f"{median:.2f} s")
    with tempfile.TemporaryDirectory() as out:
        build = ("build", "examples/digits/model.onnx", "-o", out, "--verify", "cppsim,rtlsim")
        for title in ("the digits example, verified in C++ and Verilog", "the same build again"):
            print_row(title, f"{seconds(*build, LEEBOARD_CACHE=f'{out}/cache'):.1f} s")


if __name__ == "__main__":
    main()
