"""What the hooks add to a flow on CNV, and what checking a whole MobileNet build costs.

    python -m benchmarks.hooks [qonnx] [finn] [folder]

FINN is measured only if LEEBOARD_FINN_PYTHON names an interpreter that can import it. Figures are
CPU seconds: the least of three runs, or FINN's one. A flow runs with and without hooks at the same
time, so that both meet the same load.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import leeboard

CORPUS = Path(os.environ.get("LEEBOARD_CORPUS", "../shared")).resolve()
LEEBOARD = [sys.executable, "-m", "leeboard"]

# The flows print their own time: their start-up is left out, and importing Leeboard is counted.
QONNX_FLOW = """
import sys, time
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.batchnorm_to_affine import BatchNormToAffine
from qonnx.transformation.general import ConvertDivToMul, ConvertSubToAdd
from qonnx.transformation.infer_datatypes import InferDataTypes
from qonnx.transformation.lower_convs_to_matmul import LowerConvsToMatMul
from qonnx.util.cleanup import cleanup_model

def step_prepare(model, cfg):
    model = cleanup_model(model).transform(InferDataTypes())
    for each in (BatchNormToAffine, ConvertSubToAdd, ConvertDivToMul, LowerConvsToMatMul):
        model = model.transform(each())
    return cleanup_model(model)

start = time.process_time()
model = ModelWrapper(sys.argv[1])
if sys.argv[2] == "plain":
    step_prepare(model, None)
elif sys.argv[2] == "guard":
    from leeboard import guard
    with guard():
        step_prepare(model, None)
else:
    from leeboard import checked_steps
    checked_steps([step_prepare])[0](model, None)
print(time.process_time() - start)
"""
FINN_FLOW = """
import sys, time
from finn.builder import build_dataflow, build_dataflow_config as config
from finn.transformation.fpgadataflow.hlssynth_ip import HLSSynthIP

def applyNodeLocal(self, node):
    return node, False
HLSSynthIP.applyNodeLocal = applyNodeLocal  # Vitis HLS is left out.
steps = config.default_build_dataflow_steps
cfg = config.DataflowBuildConfig(
    output_dir=sys.argv[3] + sys.argv[4], folding_config_file=sys.argv[2], synth_clk_period_ns=10.0,
    fpga_part="xc7z020clg400-1", auto_fifo_depths=False, enable_build_pdb_debug=False,
    generate_outputs=[config.DataflowOutputType.ESTIMATE_REPORTS],
    steps=[s for s in steps[: steps.index("step_set_fifo_depths") + 1] if s != "step_hw_ipgen"],
)
start = time.process_time()
if sys.argv[4] == "checked_steps":
    from leeboard import checked_steps
    cfg.steps = checked_steps(cfg.steps)
assert build_dataflow.build_dataflow_cfg(sys.argv[1], cfg) == 0
print(time.process_time() - start)
"""
LOADING = """
import pathlib, sys, onnx
for path in pathlib.Path(sys.argv[1], "intermediate_models").glob("*.onnx"):
    onnx.load(path)
"""


def run(command, **environment):
    """Its output, its CPU seconds and its peak megabytes."""
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        env=os.environ | environment,
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed:\n{output}")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def overhead(name, command, hooks, repeats, **environment):
    times = {mode: [] for mode in ("plain", *hooks)}
    for _ in range(repeats):
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(run, [*command, mode], **environment) for mode in times]
        for taken, done in zip(times.values(), runs):
            taken.append(float(done.result()[0].split()[-1]))
    plain = min(times.pop("plain"))
    return "\n".join(
        f"| {name}, under `{mode}` | {plain:.2f} | {min(taken):.2f} | {min(taken) / plain:.2f} | |"
        for mode, taken in times.items()
    )


def qonnx_row(_scratch):
    command = [sys.executable, "-c", QONNX_FLOW, CORPUS / "models/cnv_w2a2.onnx"]
    return overhead("qonnx on CNV", command, ["guard", "checked_steps"], 3)


def finn_row(scratch):
    name = "FINN on CNV"
    if not (python := os.environ.get("LEEBOARD_FINN_PYTHON")):
        return f"| {name} | not measured: set LEEBOARD_FINN_PYTHON | | | |"
    folding = CORPUS / "finn/folding/bnn-pynq/cnv-w2a2_folding_config.json"
    command = [python, "-c", FINN_FLOW, CORPUS / "models/cnv_w2a2.onnx", folding, scratch / "out"]
    return overhead(name, command, ["checked_steps"], 1, FINN_BUILD_DIR=str(scratch))


def folder_row(scratch):
    with tarfile.open(CORPUS / "finn/builds/mobilenet_v1.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    build = next(scratch.rglob("intermediate_models")).parent
    commands = [sys.executable, "-c", LOADING, build], [*LEEBOARD, "check", build]
    rounds = [[run(command) for command in commands] for _ in range(3)]
    loading, checking = (min(each[side][1] for each in rounds) for side in (0, 1))
    peak = max(each[1][2] for each in rounds)
    name = "`check` on the MobileNet build, against start-up and `onnx.load`"
    return f"| {name} | {loading:.2f} | {checking:.2f} | {checking / loading:.2f} | {peak:.0f} |"


def main():
    rows = {"qonnx": qonnx_row, "finn": finn_row, "folder": folder_row}
    print("| job | without (s) | with (s) | ratio | peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode, which a working copy may lack.
        installed = Path(scratch, "installed")
        shutil.copytree(Path(leeboard.__file__).parent, installed / "leeboard")
        compileall.compile_dir(installed, quiet=1)
        os.environ["PYTHONPATH"] = str(installed)
        for name in sys.argv[1:] or rows:
            print(rows[name](Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
