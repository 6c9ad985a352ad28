"""`opt -p tidy`, checks on, beside qonnx's clean-up and onnxscript's optimiser; and how it scales.

    python -m benchmarks.tidy [peers] [scaling]

Each run is a process of its own. "Without start-up" is its time after it has cleaned a graph of
eight nodes, which loads what it needs.
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
import time

from benchmarks.measuring import peak_megabytes, print_header, print_row

TOOLS = {
    "leeboard": "Leeboard's `tidy`",
    "qonnx": "qonnx's `cleanup_model`",
    "onnxscript": "onnxscript's optimiser",
}


def write_graph(path, nodes, lanes=1):
    """`lanes` branches of Mul, Add, Relu and Identity fork from one input, and are summed."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    made, constants, ends = [], [], ["x"] * lanes
    for index in range(nodes):
        op_type = ("Mul", "Add", "Relu", "Identity")[index // lanes % 4]
        inputs = [ends[index % lanes]]
        if op_type in ("Mul", "Add"):
            constants.append(numpy_helper.from_array(np.full(8, 1.5, np.float32), f"c{index}"))
            inputs.append(f"c{index}")
        ends[index % lanes] = f"t{index}"
        made.append(helper.make_node(op_type, inputs, [f"t{index}"]))
    made.append(helper.make_node("Sum", ends, ["y"]))
    ports = [[helper.make_tensor_value_info(name, 1, [1, 8])] for name in "xy"]
    graph = helper.make_graph(made, "graph", *ports, constants)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path
    )


def clean(tool, source, target):
    if tool == "leeboard":
        from leeboard.cli.main import cli

        assert cli.main(["opt", source, "-p", "tidy", "-o", target], standalone_mode=False) == 0
    elif tool == "qonnx":
        from qonnx.core.modelwrapper import ModelWrapper
        from qonnx.util.cleanup import cleanup_model

        cleanup_model(ModelWrapper(source)).save(target)
    else:
        import onnx
        from onnxscript import optimizer

        onnx.save(optimizer.optimize(onnx.load(source)), target)


def in_this_process(tool, folder):
    clean(tool, f"{folder}/small.onnx", f"{folder}/out.onnx")
    start = time.process_time()
    clean(tool, f"{folder}/in.onnx", f"{folder}/out.onnx")
    return time.process_time() - start, time.process_time(), peak_megabytes()


def measure(tool, nodes, lanes=1):
    """CPU seconds without start-up, and with it, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        write_graph(f"{folder}/small.onnx", 8)
        write_graph(f"{folder}/in.onnx", nodes, lanes)
        command = [sys.executable, "-m", "benchmarks.tidy", "--one", tool, folder]
        told = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return json.loads(told.stdout.splitlines()[-1])


def peers():
    print_header("clean-up of a 1,000-node chain", "without start-up", "whole process")
    ours = measure("leeboard", 1000)[:2]
    for tool, title in TOOLS.items():
        if tool == "leeboard":
            print_row(title, *(f"{seconds:.2f} s" for seconds in ours))
        elif importlib.util.find_spec(tool) is None:
            print_row(title, "not installed", "")
        else:
            pairs = zip(measure(tool, 1000), ours)
            print_row(title, *(f"{theirs:.2f} s ({theirs / own:.1f}x)" for theirs, own in pairs))


def scaling():
    print_header("`opt -p tidy`", "10,000 nodes", "100,000 nodes", "growth in time, memory")
    for name, depth in (("chain", None), ("wide, forked", 20)):
        few, many = (measure("leeboard", n, n // (depth or n)) for n in (10_000, 100_000))
        cells = (f"{seconds:.1f} s, {megabytes:.0f} MB" for seconds, _, megabytes in (few, many))
        print_row(name, *cells, f"{many[0] / few[0]:.1f}x, {many[2] / few[2]:.1f}x")


def main(parts=()):
    for part in (peers, scaling):
        if not parts or part.__name__ in parts:
            part()
            print()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(in_this_process(*sys.argv[2:])))
    else:
        main(sys.argv[1:])
