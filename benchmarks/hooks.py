"""What the hooks add to a flow on CNV, and what checking a whole MobileNet build costs.

    python -m benchmarks.hooks [qonnx] [finn] [folder]

Figures are CPU seconds. qonnx's flow runs with and without hooks in turns, and the least time
counts. FINN is measured if LEEBOARD_FINN_PYTHON names an interpreter that can import it. Its runs
differ by more than the hooks cost, so one run's time is split between the two as it goes.
"""

import compileall
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import leeboard
from benchmarks.measuring import CORPUS, folding_file, model_file, print_header, print_row

ROUNDS = 5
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

model = ModelWrapper(sys.argv[1])
if sys.argv[2] == "plain":
    start = time.process_time()
    step_prepare(model, None)
else:
    import leeboard
    from leeboard.invariants.rule import all_rules
    hook, _ = getattr(leeboard, sys.argv[2]), all_rules()
    start = time.process_time()
    if sys.argv[2] == "guard":
        with hook():
            step_prepare(model, None)
    else:
        hook([step_prepare])[0](model, None)
print(time.process_time() - start, time.process_time())
"""
FINN_FLOW = """
import functools, os, sys, time
from finn.builder import build_dataflow, build_dataflow_config as config
from finn.builder.build_dataflow_steps import build_dataflow_step_lookup as lookup
from qonnx.core.modelwrapper import ModelWrapper

spent, owners, due = {"finn": 0.0, "hooks": 0.0}, ["finn"], []
start, mark = sum(os.times()[:4]), time.process_time()

def run_as(owner, function, *args, **kwargs):
    def book():
        global mark
        last, mark = mark, time.process_time()
        spent[owners[-1]] += mark - last
    book()
    owners.append(owner)
    try:
        return function(*args, **kwargs)
    finally:
        book()
        owners.pop()

def outside(hooked):
    def call(*args, **kwargs):
        due.extend([True] * (owners[-1] == "finn"))
        return run_as("hooks", hooked, *args, **kwargs)
    return functools.wraps(hooked)(call)

def inside(own):
    # Only the first call is FINN's own work; any other is a replay.
    def call(*args, **kwargs):
        return run_as("finn" if due and due.pop() else "hooks", own, *args, **kwargs)
    return functools.wraps(own)(call)

def metered(step):
    def call(model, cfg):
        hooked = ModelWrapper.transform
        ModelWrapper.transform = outside(hooked)
        try:
            return step(model, cfg)
        finally:
            ModelWrapper.transform = hooked
    return inside(functools.wraps(step)(call))

def checked(steps):
    from leeboard import checked_steps
    return [outside(step) for step in checked_steps(map(metered, steps))]

ModelWrapper.transform = inside(ModelWrapper.transform)
names = config.default_build_dataflow_steps
steps = [lookup[name] for name in names[: names.index("step_hw_codegen") + 1]]
cfg = config.DataflowBuildConfig(
    output_dir=sys.argv[3], folding_config_file=sys.argv[2], synth_clk_period_ns=10.0,
    specialize_layers_config_file=sys.argv[2].replace("folding_config", "specialize_layers"),
    board="Pynq-Z1", enable_build_pdb_debug=False, steps=run_as("hooks", checked, steps),
    generate_outputs=[config.DataflowOutputType.ESTIMATE_REPORTS],
)
assert build_dataflow.build_dataflow_cfg(sys.argv[1], cfg) == 0
total = sum(os.times()[:4]) - start
print(total - spent["hooks"], total)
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


def last_figures(command, **environment):
    return [float(word) for word in run(command, **environment)[0].split()[-2:]]


def print_ratio(job, without, with_it, peak=""):
    print_row(job, f"{without:.2f}", f"{with_it:.2f}", f"{with_it / without:.2f}", peak)


def qonnx_rows(_scratch):
    command = [sys.executable, "-c", QONNX_FLOW, model_file("cnv_w2a2")]
    modes = ("plain", "guard", "checked_steps")
    rounds = [{mode: last_figures([*command, mode]) for mode in modes} for _ in range(ROUNDS)]
    for mode in modes[1:]:
        for place, part in enumerate(("imports left out", "whole process")):
            times = (min(each[side][place] for each in rounds) for side in ("plain", mode))
            print_ratio(f"qonnx on CNV under `{mode}`, {part}", *times)


def finn_rows(scratch, model="cnv_w2a2"):
    job = "FINN on CNV under `checked_steps`, through code generation"
    if not (python := os.environ.get("LEEBOARD_FINN_PYTHON")):
        print_row(job, "not run", "", "", "")
        return
    command = [python, "-c", FINN_FLOW, model_file(model), folding_file(model), scratch / "out"]
    print_ratio(job, *last_figures(command, FINN_BUILD_DIR=str(scratch)))


def folder_rows(scratch):
    with tarfile.open(CORPUS / "finn/builds/mobilenet_v1.tar.xz") as archive:
        archive.extractall(scratch / "mobilenet", filter="data")
    build = next((scratch / "mobilenet").rglob("intermediate_models")).parent
    commands = ["-c", LOADING, build], ["-m", "leeboard", "check", build]
    rounds = [[run([sys.executable, *command]) for command in commands] for _ in range(3)]
    times = (min(each[side][1] for each in rounds) for side in (0, 1))
    peak = max(each[1][2] for each in rounds)
    job = "`check` on the MobileNet build, against start-up and `onnx.load`"
    print_ratio(job, *times, f"{peak:.0f}")


def main(names=()):
    jobs = {"qonnx": qonnx_rows, "finn": finn_rows, "folder": folder_rows}
    print_header("job", "without (s)", "with (s)", "ratio", "peak MB")
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode, which a working copy may lack.
        installed = Path(scratch, "installed")
        shutil.copytree(Path(leeboard.__file__).parent, installed / "leeboard")
        compileall.compile_dir(installed, quiet=1)
        with mock.patch.dict(os.environ, PYTHONPATH=str(installed), OPENBLAS_NUM_THREADS="1"):
            for name in names or jobs:
                jobs[name](Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
