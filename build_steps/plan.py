"""Which steps a build runs: FINN's by name, and the user's own."""

import inspect
import re
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from leeboard.build_steps.build import Build, Step
from leeboard.build_steps.config import BuildConfig
from leeboard.errors import LeeboardError, suggest
from leeboard.invariants.contract import Contract
from leeboard.invariants.finding import Finding
from leeboard.passes.foreign import ForeignPass
from leeboard.passes.lookup import import_object, parse_pipeline

DEFAULT_STEPS = (
    "step_qonnx_to_finn",
    "step_tidy_up",
    "step_streamline",
    "step_convert_to_hw",
    "step_create_dataflow_partition",
    "step_specialize_layers",
    "step_target_fps_parallelization",
    "step_apply_folding_config",
    "step_minimize_bit_width",
    "step_generate_estimate_reports",
    "step_hw_codegen",
    "step_hw_ipgen",
    "step_set_fifo_depths",
    "step_create_stitched_ip",
)
# Steps that run only if their output is asked for.
OPTIONAL_STEPS = {
    "step_measure_rtlsim_performance": "rtlsim_performance",
    "step_out_of_context_synthesis": "out_of_context_synth",
}
_NEEDS_VIVADO = {
    "step_synthesize_bitfile": "bitfile",
    "step_make_driver": "pynq_driver",
    "step_make_pynq_driver": "pynq_driver",
    "step_make_cpp_driver": "cpp_driver",
    "step_deployment_package": "deployment_package",
}
# FINN's steps for layers that Leeboard never makes.
_NOTHING_TO_DO = ("step_transpose_decomposition", "step_loop_rolling")


@dataclass(frozen=True)
class PlannedStep:
    """`extras` are the user's passes, which run at the end of the step."""

    name: str
    function: Step | None
    extras: tuple[object, ...] = ()


def plan_steps(config: BuildConfig, home: Path | None) -> list[PlannedStep]:
    """Every step of the flow, whatever `start_step` and `stop_step` say."""
    if home is not None and str(home.absolute()) not in sys.path:
        sys.path.append(str(home.absolute()))
    names = config.steps or (*DEFAULT_STEPS, *_optional_steps(config))
    skipped = (*_NEEDS_VIVADO, *_NOTHING_TO_DO)
    steps: dict[str, PlannedStep] = {}
    for entry in (name for name in names if name not in skipped):
        step = _user_step(entry, config) if ":" in entry else _our_step(entry)
        name, repeat = step.name, 1
        while name in steps:
            repeat += 1
            name = f"{step.name}_{repeat}"
        steps[name] = PlannedStep(name, step.function, step.extras)
    for name in filter(None, (*config.extra_passes, config.start_step, config.stop_step)):
        if name not in steps:
            raise LeeboardError(f"{name!r} is not a step of this build", suggest(name, steps))
    for name, specs in config.extra_passes.items():
        passes = parse_pipeline(specs if isinstance(specs, str) else ",".join(specs))
        steps[name] = PlannedStep(name, steps[name].function, (*steps[name].extras, *passes))
    return list(steps.values())


def not_produced(config: BuildConfig) -> list[Finding]:
    """A warning that names whatever was asked for and needs Vivado."""
    by_step = [_NEEDS_VIVADO[name] for name in config.steps or () if name in _NEEDS_VIVADO]
    asked = [name for name in config.generate_outputs if name in _NEEDS_VIVADO.values()]
    if not (names := list(dict.fromkeys(asked + by_step))):
        return []
    return [
        Finding(
            "not-produced",
            "warning",
            f"not produced, since they need Vivado: {', '.join(names)}",
            fix="start from rtl/vivado.tcl or the Tcl script in hls/; rtl/host.py packs the data",
        )
    ]


def _optional_steps(config: BuildConfig) -> list[str]:
    named = (config.start_step, config.stop_step)
    return [
        step
        for step, output in OPTIONAL_STEPS.items()
        if output in config.generate_outputs
        or step in named
        or (output == "rtlsim_performance" and "rtlsim" in (config.verify or ()))
    ]


def _our_step(name: str) -> PlannedStep:
    known = (*DEFAULT_STEPS, *OPTIONAL_STEPS)
    if name not in known:
        remedy = f"{suggest(name, known)} A step of your own is written module:name"
        raise LeeboardError(f"there is no step {name!r}", remedy)
    module = import_module(f"leeboard.build_steps.steps.{name.removeprefix('step_')}")
    return PlannedStep(name, getattr(module, name))


def _user_step(spec: str, config: BuildConfig) -> PlannedStep:
    """A FINN step, `f(model, cfg) -> model` on a `ModelWrapper`, or else any pass."""
    module, _, attribute = spec.partition("(")[0].partition(":")
    name = re.sub(r"\W", "_", attribute.strip(), flags=re.ASCII)
    target = import_object(module.strip(), attribute.strip())
    if "(" in spec or not inspect.isfunction(target) or _required_arguments(target) != 2:
        return PlannedStep(name, None, tuple(parse_pipeline(spec)))

    def finn_step(build: Build) -> None:
        contract = Contract.of(config.allow, getattr(target, "leeboard_allow", ()))
        call = ForeignPass(lambda model: target(model, config), name, spec, "wrapper", contract)
        build.passes.run(call)

    return PlannedStep(name, finn_step)


def _required_arguments(function: Any) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(
        each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
        for each in parameters
    )
