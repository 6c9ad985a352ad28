"""What it costs to prove every step of a build, and how that grows with the weights.

    python -m benchmarks.proof [MODEL...]

Each model is built in a process of its own. The time is that spent in the prover and in reading
the memory files back, and the memory is the whole build's.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from unittest import mock

import numpy as np
import onnx
from onnx import helper, numpy_helper

import leeboard
from benchmarks.measuring import (
    FOLDING_FILES,
    folding_file,
    model_file,
    peak_megabytes,
    print_header,
    print_row,
)
from leeboard.build_steps import runner

MODELS = ("tfc_w2a2", "cnv_w1a1", "cnv_w2a2", "resnet8_w4a4", "mobilenet_v1_w4a4")
WIDTHS = (512, 1024, 2048, 4096)


def perceptron(width):
    """Three layers of 4 bits."""
    rng, nodes, constants = np.random.default_rng(0), [], {"zero": 0, "bits": 4, "step": 0.3}

    def quant(name, scale):
        inputs = [name, scale, "zero", "bits"]
        domain = "qonnx.custom_op.general"
        nodes.append(
            helper.make_node("Quant", inputs, [f"{name}q"], domain=domain, signed=1, narrow=0)
        )
        return f"{name}q"

    x, constants["fine"] = "x", 0.4 / width**0.5
    for layer in range(3):
        constants[f"w{layer}"] = rng.normal(0, width**-0.5, (width, width))
        nodes.append(
            helper.make_node(
                "MatMul", [quant(x, "step"), quant(f"w{layer}", "fine")], [x := f"y{layer}"]
            )
        )
    ports = [[helper.make_tensor_value_info(name, 1, [1, width])] for name in ("x", x)]
    arrays = [numpy_helper.from_array(np.asarray(v, np.float32), k) for k, v in constants.items()]
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid("qonnx.custom_op.general", 1)]
    return helper.make_model(
        helper.make_graph(nodes, "g", *ports, arrays), opset_imports=opsets, ir_version=8
    )


def measure(name):
    model = perceptron(int(name)) if name.isdigit() else onnx.load(model_file(name))
    weights = sum(int(np.prod(each.dims)) for each in model.graph.initializer)
    settings = {"folding_config_file": folding_file(name)} if name in FOLDING_FILES else {}
    spent = []

    def timed(function, *arguments):
        started = time.process_time()
        function(*arguments)
        spent.append(time.process_time() - started)

    watched = {n: partial(timed, getattr(runner, n)) for n in ("prove_step", "check_tables")}
    with tempfile.TemporaryDirectory() as out, mock.patch.multiple(runner, **watched):
        source, model = model if name.isdigit() else model_file(name), None
        started = time.process_time()
        verdict = leeboard.build(source, out, **settings).proof["verdict"]
    label = f"3 layers of {name}" if name.isdigit() else f"`{name}`"
    times = (f"{each:.1f} s" for each in (sum(spent), time.process_time() - started))
    print_row(label, f"{weights:,}", verdict, *times, f"{peak_megabytes():,.0f} MB")


def main(names):
    print_header("model", "constants", "verdict", "proving", "whole build", "peak memory")
    for name in names or (*MODELS, *map(str, WIDTHS)):
        subprocess.run([sys.executable, "-m", "benchmarks.proof", "--alone", name], check=True)


if __name__ == "__main__":
    measure(sys.argv[2]) if sys.argv[1:2] == ["--alone"] else main(sys.argv[1:])
