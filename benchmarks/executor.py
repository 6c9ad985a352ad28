"""The Python back end beside qonnx's executor, on the corpus's samples of a model.

    python -m benchmarks.executor [MODEL...]

Each side has loaded its model and run it once. The figure is the least of three more runs.
"""

import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from benchmarks.measuring import model_file, print_header, print_row
from leeboard.artifacts.network import RunOptions, open_network
from leeboard.graph.samples import load_samples

MODELS = ("tfc_w2a2", "cnv_w2a2")


def least_seconds(job):
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=4)[1:])


def measure(model):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "leeboard", "build", model, "-o", out, "--verify", "none"]
        subprocess.run(command, capture_output=True, check=True)
        network = open_network(Path(out))
    feeds = load_samples(model.with_suffix(".npz"), network.parent.graph)
    wrapper = cleanup_model(ModelWrapper(str(model)))

    def ours():
        sent = network.host_before(feeds)
        run = network.accelerate(network.streams(sent), "python", RunOptions())
        network.host_after(sent, run.outputs)

    def theirs():
        for feed in feeds:
            execute_onnx(wrapper, dict(zip([wrapper.graph.input[0].name], feed.values())))

    return len(feeds), least_seconds(ours), least_seconds(theirs)


def main(names=()):
    print_header("model", "samples", "Python back end", "qonnx's executor", "times faster")
    for name in names or MODELS:
        samples, ours, theirs = measure(model_file(name))
        print_row(f"`{name}`", samples, f"{ours:.3f} s", f"{theirs:.2f} s", f"{theirs / ours:.0f}")


if __name__ == "__main__":
    main(sys.argv[1:])
