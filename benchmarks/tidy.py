"""`opt -p tidy`, checks on, beside qonnx's clean-up and onnxscript's optimiser; how it scales; and
the Python back end beside qonnx's executor.

    python -m benchmarks.tidy [peers] [scaling] [executor]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORPUS = Path(os.environ.get("LEEBOARD_CORPUS", "../shared"))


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


def tidy_with(tool, source, target):
    """Seconds after the imports."""
    import onnx

    if tool == "leeboard":
        from leeboard.passes import PassManager, tidy

        def job():
            manager = PassManager(source)
            manager.run(*tidy.PIPELINE)
            return manager.to_proto()
    elif tool == "qonnx":
        from qonnx.core.modelwrapper import ModelWrapper
        from qonnx.util.cleanup import cleanup_model

        def job():
            return cleanup_model(ModelWrapper(source)).model
    else:
        from onnxscript import optimizer

        def job():
            return optimizer.optimize(onnx.load(source))

    start = time.process_time()
    onnx.save(job(), target)
    return time.process_time() - start


def measure(tool, nodes, lanes=1):
    """CPU seconds without start-up, and with it, and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        write_graph(f"{folder}/in.onnx", nodes, lanes)
        command = [sys.executable, "-m", "benchmarks.tidy", "--one", tool, folder]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def peers():
    print("| 1,000-node chain | without start-up | whole process |\n|---|---|---|")
    for tool in ("leeboard", "qonnx", "onnxscript"):
        job, whole, _ = measure(tool, 1000)
        print(f"| {tool} | {job:.2f} s | {whole:.2f} s |", flush=True)


def scaling():
    print("| graph | 10,000 nodes | 100,000 nodes |\n|---|---|---|")
    for name, share in (("chain", 0), ("wide", 20)):
        runs = [measure("leeboard", n, n // share if share else 1) for n in (10_000, 100_000)]
        print(
            f"| {name} | " + " | ".join(f"{job:.1f} s, {mb:.0f} MB" for job, _, mb in runs) + " |"
        )


def executor():
    import numpy as np
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.core.onnx_exec import execute_onnx
    from qonnx.util.cleanup import cleanup_model

    from leeboard.build_steps.network import RunOptions, open_network
    from leeboard.graph.samples import load_samples

    model, samples = CORPUS / "models/cnv_w2a2.onnx", CORPUS / "models/cnv_w2a2.npz"
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "leeboard", "build", model, "-o", out, "--verify", "none"]
        subprocess.run(command, capture_output=True, check=True)
        network = open_network(Path(out))
    start = time.process_time()
    sent = network.host_before(load_samples(samples, network.parent.graph))
    network.host_after(
        sent, network.accelerate(network.streams(sent), "python", RunOptions()).outputs
    )
    ours = time.process_time() - start
    wrapper = cleanup_model(ModelWrapper(str(model)))
    start = time.process_time()
    for row in np.load(samples)["x"]:
        execute_onnx(wrapper, {wrapper.graph.input[0].name: row[np.newaxis]})
    theirs = time.process_time() - start
    print(f"| {len(sent)} samples of CNV | CPU time |\n|---|---|")
    print(f"| leeboard | {ours:.2f} s |\n| qonnx | {theirs:.2f} s |")


def main(parts=()):
    for part in (peers, scaling, executor):
        if not parts or part.__name__ in parts:
            part()
            print()


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        from benchmarks.build import peak_megabytes

        seconds = tidy_with(sys.argv[2], f"{sys.argv[3]}/in.onnx", f"{sys.argv[3]}/out.onnx")
        print(json.dumps([seconds, time.process_time(), peak_megabytes()]))
    else:
        main(sys.argv[1:])
