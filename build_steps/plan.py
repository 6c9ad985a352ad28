"""Which steps a build runs: FINN's by name, and the user's own."""

import inspect
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from leeboard.artifacts.manifest import digest
from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BOARD_STEPS, BuildConfig, Output
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.finding import Finding
from leeboard.hardware.boards import BOARDS
from leeboard.invariants.contract import Contract
from leeboard.passes.foreign import wrapper_pass
from leeboard.passes.lookup import import_object, parse_pipeline, split_specs
from leeboard.support.errors import LeeboardError, suggest

# The flow of FINN and finn-plus. Any of these names may be a start, a stop or a place to inject.
_FLOW = (
    "step_qonnx_to_finn",
    "step_tidy_up",
    "step_streamline",
    "step_convert_to_hw",
    "step_minimize_bit_width_initial",
    "step_create_dataflow_partition",
    "step_specialize_layers",
    "step_target_fps_parallelization",
    "step_apply_folding_config",
    "step_minimize_bit_width",
    "step_transpose_decomposition",
    "step_generate_estimate_reports",
    "step_assign_ddr_weight_offsets",
    "step_hw_codegen",
    "step_hw_ipgen",
    "step_set_fifo_depths",
    "step_create_stitched_ip",
    "step_measure_rtlsim_performance",
    "step_out_of_context_synthesis",
    "step_prepare_synthesis",
    "step_synthesize_bitfile",
    "step_make_driver",
    "step_deployment_package",
)
_PHASES = ("frontend", "lowering", "folding", "generation", "fifos", "deployment")
# Steps that run only if their output is asked for.
OPTIONAL_STEPS = {
    "step_measure_rtlsim_performance": "rtlsim_performance",
    "step_out_of_context_synthesis": "out_of_context_synth",
}
_OLDER_NAMES = {"step_make_pynq_driver": "step_make_driver"}
_NEVER_MADE = {
    "step_make_cpp_driver": "cpp_driver",
    "step_vivado_power_estimation": "a power estimate",
}
# Steps for layers and shells that Leeboard never makes, or whose work another step does.
_NOTHING_TO_DO = (
    "step_transpose_decomposition",
    "step_loop_rolling",
    "step_minimize_bit_width_initial",
    "step_minimize_bit_width_datatype_only",
    "step_assign_ddr_weight_offsets",
    "step_prepare_nodecontainer",
    "step_apply_multi_dnn",
    "step_collapse_multi_dnn",
    "step_prepare_synthesis",
)
_SKIPPED = (*_NEVER_MADE, *_NOTHING_TO_DO)
DEFAULT_STEPS = tuple(
    name for name in _FLOW if name not in (*OPTIONAL_STEPS, *BOARD_STEPS, *_SKIPPED)
)
# finn-plus's steps that stand for several of ours.
_COMPOUND = {
    "step_generate_hardware": ("step_hw_codegen", "step_hw_ipgen", "step_set_fifo_depths"),
    "step_passes_frontend": ("step_qonnx_to_finn", "step_tidy_up", "step_streamline"),
}


@dataclass(frozen=True)
class PlannedStep:
    """A step of a build, which the step list gives as `entry`.

    `extras` are the user's passes, which run at its end. `code` identifies the user's code in the
    step, and `settings` are the keys of the config that this code names.
    """

    name: str
    entry: str
    function: Callable[[Build], None] | None = None
    extras: tuple[object, ...] = ()
    code: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """Every step of the flow, the places of those to run now, and what will not be produced."""

    steps: list[PlannedStep]
    chosen: range
    findings: list[Finding]


def plan_steps(config: BuildConfig, home: Path | None) -> Plan:
    if home is not None and str(home.absolute()) not in sys.path:
        sys.path.append(str(home.absolute()))
    flow: dict[str, PlannedStep] = {}
    for step in (_step(entry, config) for entry in _entries(config)):
        name, repeat = step.name, 1
        while name in flow:
            repeat += 1
            name = f"{step.name}_{repeat}"
        flow[name] = replace(step, name=name)
    names = list(flow)
    unwanted = [name for name in names if not _is_wanted(flow[name].entry, config)]
    places = [n for n, name in enumerate(names) if flow[name].entry not in _SKIPPED]
    places = [n for n in places if names[n] not in unwanted]
    for name, specs in config.extra_passes.items():
        text = specs if isinstance(specs, str) else ",".join(specs)
        last = _place(name, names, -1)
        step = flow[names[max((n for n in places if n <= last), default=0)]]
        passes, code = (*step.extras, *parse_pipeline(text)), (*step.code, *_code(text))
        flow[step.name] = replace(step, extras=passes, code=code)
    start = _place(config.start_step, names, 0) if config.start_step else 0
    stop = _place(config.stop_step, names, -1) if config.stop_step else len(names)
    if start > stop:
        raise LeeboardError(
            f"{config.stop_step} comes before {config.start_step}", "swap the two, or drop one"
        )
    chosen = range(bisect_left(places, start), bisect_right(places, stop))
    if not chosen:
        raise LeeboardError(
            f"there is nothing for Leeboard to do in {', '.join(names[start : stop + 1])}",
            "start at an earlier step, or leave `steps` out for the default flow",
        )
    steps = [flow[names[n]] for n in places]
    skipped = [name for name in unwanted if flow[name].entry not in BOARD_STEPS]
    findings = [*_not_for_the_board(config, steps[: chosen.stop]), *_not_produced(config, skipped)]
    return Plan(steps, chosen, findings)


def _place(name: str, names: list[str], part: int) -> int:
    """Where a step is in `names`. Of a compound step, `part` picks the first (0) or last (-1)."""
    found = _COMPOUND.get(name, [name])[part]
    if found not in names:
        ours = [each for each in names if each not in _SKIPPED]
        raise LeeboardError(f"{name!r} is not a step of this build", suggest(name, ours))
    return names.index(found)


def _entries(config: BuildConfig) -> list[str]:
    """The step list, with compound steps spelt out and the injected ones in place."""
    listed = [entry.removeprefix("finn.builder.passes.") for entry in config.steps or _FLOW]
    entries = [
        part
        for entry in listed
        for part in _COMPOUND.get(entry, [entry])
        if part == entry or part not in listed
    ]
    for injected, part in ((config.inject_steps_before, 0), (config.inject_steps_after, -1)):
        for name, steps in injected.items():
            place = _place(name, [_step_name(entry) for entry in entries], part) - part
            entries[place:place] = steps
    return entries


def _is_wanted(entry: str, config: BuildConfig) -> bool:
    """As in FINN, a listed step is skipped if `generate_outputs` is given and leaves it out."""
    if entry in BOARD_STEPS:
        return BOARD_STEPS[entry] in config.board_outputs
    output = OPTIONAL_STEPS.get(entry)
    if output is None or output in config.generate_outputs or entry == config.start_step:
        return True
    if output == "rtlsim_performance" and "rtlsim" in (config.verify or ()):
        return True
    if config.steps:
        return "generate_outputs" not in config.model_fields_set
    return entry == config.stop_step


def _not_for_the_board(config: BuildConfig, steps: list[PlannedStep]) -> list[Finding]:
    """The outputs for a board that are asked for, and that these steps do not make."""
    made = {BOARD_STEPS.get(step.entry) for step in steps}
    if not (lacking := ", ".join(each for each in config.asked_for_board if each not in made)):
        return []
    if config.board_outputs:
        reason, fix = "the build stops before their steps", "leave stop_step and steps out"
    else:
        reason = (
            f"there is no shell for the {config.board}" if config.board else "no board is named"
        )
        boards = ", ".join(board.name for board in BOARDS if board.platform)
        fix = f"give --board one of {boards}; or start from rtl/vivado.tcl and rtl/host.py"
    return [NotProduced.finding(f"not produced, since {reason}: {lacking}", fix=fix)]


def _not_produced(config: BuildConfig, unwanted: list[str]) -> list[Finding]:
    """What was asked for and is never made, and the listed steps that are skipped."""
    findings = []
    listed = [_NEVER_MADE[name] for name in config.steps or () if name in _NEVER_MADE]
    if "generate_outputs" in config.model_fields_set:
        listed = [name for name in listed if name not in get_args(Output)]
    asked = [name for name in config.generate_outputs if name in _NEVER_MADE.values()] + listed
    if asked:
        message = f"not produced, since Leeboard makes none: {', '.join(dict.fromkeys(asked))}"
        fix = "use the pynq_driver, which is in Python; for power, open rtl/vivado.tcl's checkpoint"
        findings.append(NotProduced.finding(message, fix=fix))
    if unwanted and config.steps:
        message = f"skipped, since generate_outputs leaves them out: {', '.join(unwanted)}"
        findings.append(NotProduced.finding(message, severity="note"))
    return findings


def _spec(entry: str) -> str:
    """finn-plus writes `module.name` for our `module:name`."""
    return entry if ":" in entry else re.sub(r"^([\w.]+)\.(\w+)$", r"\1:\2", entry)


def _step_name(entry: str) -> str:
    attribute = _spec(entry).partition("(")[0].rpartition(":")[2]
    return re.sub(r"\W", "_", attribute.strip(), flags=re.ASCII)


def _step(entry: str, config: BuildConfig) -> PlannedStep:
    if entry.startswith("finn.builder.custom_step_library.") and ":" not in entry:
        raise LeeboardError(
            f"{entry} is finn-plus's own step for one network, and makes finn-plus's layers",
            "leave `steps` out: the default flow needs no steps for a particular network",
        )
    if ":" in _spec(entry):
        return _user_step(entry, config)
    if entry in _SKIPPED:
        return PlannedStep(entry, entry)
    own = _OLDER_NAMES.get(entry, entry)
    if own not in _FLOW:
        known = (*DEFAULT_STEPS, *OPTIONAL_STEPS, *BOARD_STEPS)
        remedy = f"{suggest(entry, known)} A step of your own is written module:name"
        raise LeeboardError(f"there is no step {entry!r}", remedy)
    modules = (import_module(f"leeboard.build_steps.steps.{phase}") for phase in _PHASES)
    return PlannedStep(entry, entry, next(vars(m)[own] for m in modules if own in vars(m)))


def _user_step(entry: str, config: BuildConfig) -> PlannedStep:
    """A FINN step, `f(model, cfg) -> model` on a `ModelWrapper`, or else any pass."""
    spec, name = _spec(entry), _step_name(entry)
    target = _imported(spec)
    if "(" in spec or not inspect.isfunction(target) or _required_arguments(target) != 2:
        return PlannedStep(name, entry, None, tuple(parse_pipeline(spec)), _code(spec))

    def finn_step(build: Build) -> None:
        contract = Contract.of(config.allow, getattr(target, "leeboard_allow", ()))
        build.passes.run(wrapper_pass(lambda m: target(m, build.config), name, spec, contract))

    named = {*inspect.unwrap(target).__code__.co_names} - {"output_dir", "start_step", "stop_step"}
    settings = tuple(key for key in BuildConfig.model_fields if key in named)
    return PlannedStep(name, entry, finn_step, code=_code(spec), settings=settings)


def _imported(spec: str) -> Any:
    module, _, attribute = spec.partition("(")[0].partition(":")
    return import_object(module.strip(), attribute.strip())


def _code(pipeline: str) -> tuple[str, ...]:
    """Each pass as it is named, with the digest of its function or class if that is the user's."""
    names = []
    for spec in split_specs(pipeline):
        names.append(spec)
        if ":" in spec.partition("(")[0]:
            with suppress(OSError, TypeError):
                names[-1] += f" {digest(inspect.getsource(_imported(spec)).encode())}"
    return tuple(names)


def _required_arguments(function: Any) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(
        each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
        for each in parameters
    )
