"""CPU time and memory of a build, beside FINN's on the same model and folding file.

    python -m benchmarks.build [MODEL...]

FINN runs if LEEBOARD_FINN_PYTHON names an interpreter that can import it. Each side runs in a
process of its own, without verification, and start-up (imports) is left out of its time.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORPUS = Path(os.environ.get("LEEBOARD_CORPUS", "../shared")).resolve()
FOLDING = {
    "tfc_w2a2": "bnn-pynq/tfc-w2a2",
    "cnv_w1a1": "bnn-pynq/cnv-w1a1",
    "cnv_w2a2": "bnn-pynq/cnv-w2a2",
    "mobilenet_v1_w4a4": "mobilenet-v1/ZCU104",
}
# FINN's stock steps cannot build these, so they have no figure of FINN's.
NEEDS_CUSTOM_STEPS = ("mobilenet_v1_w4a4",)
THROUGH_CODEGEN = "step_hw_codegen"


def peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure_leeboard(model, folding, out):
    import pkgutil
    from importlib import import_module

    import leeboard.build_steps.steps as steps
    from leeboard.build_steps.folder import REPORT
    from leeboard.build_steps.project import open_project
    from leeboard.build_steps.runner import run_build
    from leeboard.report import render_build

    for name in ("onnxruntime", "jinja2", "qonnx.core.datatype"):
        import_module(name)
    for entry in pkgutil.iter_modules(steps.__path__, f"{steps.__name__}."):
        import_module(entry.name)
    figures = {}

    class Clock:
        def step_started(self, name, number, total):
            self.step = name

        def step_ended(self, seconds, succeeded):
            if self.step == THROUGH_CODEGEN:
                figures.update(codegen=time.process_time() - start, codegen_mb=peak_megabytes())

        def bar(self, name):
            return None

    start = time.process_time()
    settings = {
        "folding_config_file": folding,
        "verify": "none",
        "topk": None if "mobilenet" in model else 1,
    }
    result = run_build(
        open_project(Path(model), None, settings),
        Path(out),
        Clock(),
        lambda folder: folder.write(REPORT, render_build(folder.root)),
    )
    assert result.manifest.status == "complete"
    total = time.process_time() - start
    return figures | {"total": total, "mb": peak_megabytes(), "checks": result.check_seconds}


def measure_finn(model, folding, out):
    """FINN's steps through code generation: those that need no Vivado."""
    from finn.builder import build_dataflow_config as config
    from finn.builder.build_dataflow_steps import build_dataflow_step_lookup as lookup
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.transformation.insert_topk import InsertTopK

    names = config.default_build_dataflow_steps
    settings = config.DataflowBuildConfig(
        output_dir=out,
        synth_clk_period_ns=10.0,
        generate_outputs=[config.DataflowOutputType.ESTIMATE_REPORTS],
        board="Pynq-Z1",
        folding_config_file=folding,
        specialize_layers_config_file=folding.replace("folding_config", "specialize_layers"),
    )
    os.makedirs(f"{out}/intermediate_models", exist_ok=True)
    start = cpu_with_children()
    wrapper = ModelWrapper(model)
    for name in names[: names.index(THROUGH_CODEGEN) + 1]:
        wrapper = lookup[name](wrapper, settings)
        if name == "step_tidy_up":
            wrapper = wrapper.transform(InsertTopK(k=1))
        wrapper.save(f"{out}/intermediate_models/{name}.onnx")
    return {"codegen": cpu_with_children() - start, "codegen_mb": peak_megabytes()}


def cpu_with_children():
    return sum(os.times()[:4])


def in_process(python, side, name):
    folding = CORPUS / "finn" / "folding" / f"{FOLDING[name]}_folding_config.json"
    with tempfile.TemporaryDirectory() as out:
        told = subprocess.run(
            [python, __file__, side, CORPUS / "models" / f"{name}.onnx", folding, out],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "FINN_BUILD_DIR": out},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    return json.loads(told.stdout.splitlines()[-1])


def main(names=()):
    finn = os.environ.get("LEEBOARD_FINN_PYTHON")
    print("| model | through code generation | FINN | ratio | whole build | its checks |")
    print("|---|---|---|---|---|---|")
    for name in names or FOLDING:
        ours = in_process(sys.executable, "--leeboard", name)
        peer = "not run | "
        if finn and name not in NEEDS_CUSTOM_STEPS:
            theirs = in_process(finn, "--finn", name)
            peer = f"{theirs['codegen']:.1f} s, {theirs['codegen_mb']:.0f} MB"
            peer += f" | {theirs['codegen'] / ours['codegen']:.1f}"
        print(
            f"| `{name}` | {ours['codegen']:.2f} s, {ours['codegen_mb']:.0f} MB | {peer}",
            f"| {ours['total']:.2f} s, {ours['mb']:.0f} MB",
            f"| {ours['checks'] / ours['total']:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    sides = {"--leeboard": measure_leeboard, "--finn": measure_finn}
    if sys.argv[1:2] and sys.argv[1] in sides:
        print(json.dumps(sides[sys.argv[1]](*sys.argv[2:])))
    else:
        main(sys.argv[1:])
