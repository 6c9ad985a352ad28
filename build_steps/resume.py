"""What each step depends on, and whether a resumed build still agrees with the steps before it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from leeboard.artifacts.manifest import Manifest, file_digest, read_manifest
from leeboard.build_steps.config import BOARD_STEPS, BuildConfig
from leeboard.build_steps.plan import PlannedStep
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.diagnostics.finding import Finding
from leeboard.support.errors import LeeboardError

_FOLDING, _CODE, _DATA = "folding_config_file", "custom_code", "external_data"
_CLOCK = "synth_clk_period_ns"
# What builds had before there were these settings.
_ADDED_LATER = {"name": None, "dma_ports": False, "baud_rate": BuildConfig().baud_rate}
STEP_SETTINGS = {
    "step_tidy_up": "input_datatype input_scale input_name topk",
    "step_streamline": "max_multithreshold_bit_width verify_expected_output_npy",
    "step_convert_to_hw": "standalone_thresholds",
    "step_specialize_layers": "specialize_layers_config_file",
    "step_target_fps_parallelization": f"{_FOLDING} target_fps {_CLOCK} board "
    "fpga_part resource_budget baud_rate",
    "step_apply_folding_config": f"{_FOLDING} target_fps {_CLOCK}",
    "step_minimize_bit_width": "minimize_bit_width",
    "step_generate_estimate_reports": f"{_CLOCK} board fpga_part",
    "step_hw_codegen": "name",
    "step_hw_ipgen": "name",
    "step_set_fifo_depths": f"{_CLOCK} auto_fifo_depths fifo_depths fifo_target_fps fifo_tradeoff "
    "fifo_exhaustive",
    "step_create_stitched_ip": f"{_CLOCK} hls_clk_period_ns board fpga_part verify verify_steps "
    "verify_input_npy verify_save_rtlsim_waveforms sanitize name dma_ports",
    "step_measure_rtlsim_performance": _CLOCK,
    "step_out_of_context_synthesis": "board",
    **dict.fromkeys(BOARD_STEPS, "baud_rate"),
}


def step_settings(
    steps: Sequence[PlannedStep], config: BuildConfig, external_data: Sequence[Path]
) -> list[dict[str, Any]]:
    """For each step, what its result depends on. A file or a piece of code is its digest."""
    values = config.model_dump(mode="json")
    values |= {key: {"digest": file_digest(path)} for key, path in config.files.items()}
    records = []
    for step in steps:
        keys = (*STEP_SETTINGS.get(step.entry, "").split(), *step.settings)
        records.append({key: values[key] for key in keys} | {_CODE: list(step.code)})
    records[0][_DATA] = [file_digest(path) for path in external_data]
    return records


def resumable(root: Path, done: Sequence[str], model_digest: str) -> Manifest:
    """The manifest of a build of this model that has completed the steps in `done`."""
    before = read_manifest(root)
    finished = [step.name for step in before.steps]
    if before.model_digest != model_digest:
        raise LeeboardError(
            f"{root} holds a build of another model, or of another version of {before.model}",
            "build without --start-step",
        )
    for place, name in enumerate(done):
        if finished[place : place + 1] != [name]:
            raise LeeboardError(
                f"cannot resume: {name} has not been completed in {root}",
                f"use --start-step {name}",
            )
    return before


def reconcile(
    config: BuildConfig, manifest: Manifest, settings: Sequence[Mapping[str, Any]]
) -> tuple[BuildConfig, list[Finding]]:
    """The config to carry on with, after the manifest's steps, and findings on what differs.

    A setting that contradicts a finished step is refused. One that is now left out keeps the
    value that it had. One that only asks for a check gets a warning that the check did not run.
    """
    findings: dict[str, Finding] = {}
    unrecorded: dict[str, str] = {}
    inherited = {}
    is_folded = any(step.name == "step_apply_folding_config" for step in manifest.steps)
    for step, now in zip(manifest.steps, settings):
        # A folding file overrides all that this step chose.
        if step.name == "step_target_fps_parallelization" and config.folding_config_file:
            now = {_CODE: now[_CODE]}
        fix = f"use --start-step {step.name}"
        for key, value in now.items():
            given = key in config.model_fields_set or key in (_CODE, _DATA)
            if key not in step.settings and key not in _ADDED_LATER:
                if given and value not in (None, []):
                    unrecorded.setdefault(key, step.name)
                continue
            if (was := step.settings.get(key, _ADDED_LATER.get(key))) == value:
                continue
            ran = f"{step.name} ran with {_described(key, was, value)}"
            if key.startswith(("verify", "sanitize")):
                if given:
                    message = f"{ran}, and is not verified again"
                    unchecked = NotChecked.finding(message, severity="warning", fix=fix)
                    findings.setdefault(key, unchecked)
            elif given or (key == _FOLDING and not is_folded):
                raise LeeboardError(f"cannot resume at {config.start_step}: {ran}", fix)
            else:
                message = f"{ran}; the setting is now left out, and its effect stays"
                findings.setdefault(key, NotProduced.finding(message, fix=fix))
                if not _is_file(was):
                    inherited[key] = was
    if unrecorded:
        message = (
            f"the earlier build has no record of {', '.join(unrecorded)}: if any of them has "
            f"changed, the steps before {config.start_step} do not reflect it"
        )
        fix = f"to be sure, use --start-step {next(iter(unrecorded.values()))}"
        findings[""] = NotChecked.finding(message, fix=fix)
    return config.model_copy(update=inherited), list(findings.values())


def _is_file(value: object) -> bool:
    return isinstance(value, dict) and "digest" in value


def _described(key: str, was: object, now: object) -> str:
    if key == _CODE:
        return "other custom steps or extra_passes, or another version of their code"
    if key == _DATA:
        return "another version of the model's external data"
    if was is None:
        return f"no {key}"
    if _is_file(was):
        return f"another {key}, or another version of it" if now else f"a {key}"
    return f"{key} = {was}" + ("" if now is None else f", not {now}")
