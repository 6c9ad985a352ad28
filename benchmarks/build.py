"""CPU time and memory of a build, beside FINN's on the same model and folding file.

    python -m benchmarks.build [MODEL...]

FINN runs if LEEBOARD_FINN_PYTHON names an interpreter that can import it. For MobileNet it also
needs LEEBOARD_FINN_MOBILENET_STEPS, the path of finn-examples' `custom_steps.py` for that network.
Each side runs in a process of its own, without verification; its imports are not timed.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measuring import (
    cpu_seconds,
    folding_file,
    model_file,
    peak_megabytes,
    print_header,
    print_row,
)

MODELS = ("tfc_w2a2", "cnv_w1a1", "cnv_w2a2", "mobilenet_v1_w4a4")
THROUGH_CODEGEN = "step_hw_codegen"
# In place of FINN's own steps from streamlining to hardware layers.
MOBILENET_STEPS = (
    "step_mobilenet_streamline",
    "step_mobilenet_lower_convs",
    "step_mobilenet_convert_to_hw_layers_separate_th",
)


def measure_leeboard(model, folding, out):
    import pkgutil
    from importlib import import_module

    import leeboard.build_steps.steps as steps
    from leeboard.artifacts.folder import REPORT
    from leeboard.build_steps.project import open_project
    from leeboard.build_steps.runner import run_build
    from leeboard.invariants.rule import all_rules
    from leeboard.report import render_build

    for name in ("onnxruntime", "qonnx.core.datatype"):
        import_module(name)
    for entry in pkgutil.iter_modules(steps.__path__, f"{steps.__name__}."):
        import_module(entry.name)
    all_rules()
    figures = {}

    class Clock:
        def step_started(self, name, number, total):
            self.step = name

        def step_ended(self, seconds, succeeded):
            if self.step == THROUGH_CODEGEN:
                figures.update(codegen=time.process_time() - start, codegen_mb=peak_megabytes())

        def say(self, doing):
            pass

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

    is_mobilenet, names = "mobilenet" in model, config.default_build_dataflow_steps
    steps = [lookup[name] for name in names[: names.index(THROUGH_CODEGEN) + 1]]
    if is_mobilenet:
        custom = runpy.run_path(os.environ["LEEBOARD_FINN_MOBILENET_STEPS"])
        replaced = slice(names.index("step_streamline"), names.index("step_convert_to_hw") + 1)
        steps[replaced] = [custom[name] for name in MOBILENET_STEPS]
    settings = config.DataflowBuildConfig(
        output_dir=out,
        synth_clk_period_ns=10.0,
        generate_outputs=[config.DataflowOutputType.ESTIMATE_REPORTS],
        board="ZCU104" if is_mobilenet else "Pynq-Z1",
        folding_config_file=folding,
        specialize_layers_config_file=folding.replace("folding_config", "specialize_layers"),
    )
    os.makedirs(f"{out}/intermediate_models", exist_ok=True)
    start = cpu_seconds()
    wrapper = ModelWrapper(model)
    for step in steps:
        wrapper = step(wrapper, settings)
        if step is lookup["step_tidy_up"] and not is_mobilenet:
            wrapper = wrapper.transform(InsertTopK(k=1))
        wrapper.save(f"{out}/intermediate_models/{step.__name__}.onnx")
    return {"codegen": cpu_seconds() - start, "codegen_mb": peak_megabytes()}


def in_process(python, side, name):
    with tempfile.TemporaryDirectory() as out:
        told = subprocess.run(
            [python, "-m", "benchmarks.build", side, model_file(name), folding_file(name), out],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "FINN_BUILD_DIR": out},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    return json.loads(told.stdout.splitlines()[-1])


def beside_finn(name, ours):
    python = os.environ.get("LEEBOARD_FINN_PYTHON")
    if not python or ("mobilenet" in name and "LEEBOARD_FINN_MOBILENET_STEPS" not in os.environ):
        return "not run", ""
    theirs = in_process(python, "--finn", name)
    return (
        f"{theirs['codegen']:.1f} s, {theirs['codegen_mb']:.0f} MB",
        f"{theirs['codegen'] / ours['codegen']:.0f}",
    )


def main(names=()):
    columns = ("through code generation", "FINN", "times faster")
    print_header("model", *columns, "whole build", "share of the checks")
    for name in names or MODELS:
        ours = in_process(sys.executable, "--leeboard", name)
        print_row(
            f"`{name}`",
            f"{ours['codegen']:.2f} s, {ours['codegen_mb']:.0f} MB",
            *beside_finn(name, ours),
            f"{ours['total']:.2f} s, {ours['mb']:.0f} MB",
            f"{ours['checks'] / ours['total']:.0%}",
        )


if __name__ == "__main__":
    sides = {"--leeboard": measure_leeboard, "--finn": measure_finn}
    if sys.argv[1:2] and sys.argv[1] in sides:
        print(json.dumps(sides[sys.argv[1]](*sys.argv[2:])))
    else:
        main(sys.argv[1:])
