"""The settings of a build. Where FINN has the same setting, it has FINN's name."""

import os
import re
import reprlib
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import pydantic
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from leeboard.diagnostics.codes.build import NotProduced
from leeboard.diagnostics.finding import Finding, Severity
from leeboard.hardware.boards import Board, SerialBoard, bare_part, find_board
from leeboard.hardware.devices import family_of
from leeboard.hardware.devices.device import Device
from leeboard.hardware.interface import NAME_PATTERN, Interface
from leeboard.hardware.resources import Resources, resource_budget
from leeboard.support.documents import Document, read_document, require_known_version, whole_number
from leeboard.support.errors import LeeboardError, closest, suggest

FORMAT_VERSION = 1
_LONGEST_NAME = 32

VerifyWord = Literal["none", "available", "python", "cppsim", "rtlsim"]
VerifyStep = Literal[
    "finn_onnx_python",
    "initial_python",
    "streamlined_python",
    "folded_hls_cppsim",
    "node_by_node_rtlsim",
    "stitched_ip_rtlsim",
    "passes_frontend",
]
Output = Literal[
    "estimate_reports",
    "stitched_ip",
    "rtlsim_performance",
    "out_of_context_synth",
    "bitfile",
    "pynq_driver",
    "cpp_driver",
    "deployment_package",
]
BOARD_STEPS = {
    "step_synthesize_bitfile": "bitfile",
    "step_make_driver": "pynq_driver",
    "step_make_pynq_driver": "pynq_driver",
    "step_deployment_package": "deployment_package",
}


def _whole(value: object) -> object:
    if (number := whole_number(value)) is None:
        raise ValueError("it should be a whole number")
    return number


def _real(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _name(value: str) -> str:
    if not re.fullmatch(NAME_PATTERN, value) or len(value) > _LONGEST_NAME:
        raise ValueError(
            f"give up to {_LONGEST_NAME} letters and digits, a letter first, with single "
            "underscores between them: it becomes part of names in Verilog, C++ and Tcl"
        )
    return value


def _limits(value: object) -> object:
    """`LUT=20000,DSP=0`, as the command line gives a budget."""
    if not isinstance(value, str):
        return value
    pairs = [entry.partition("=") for entry in value.split(",") if entry.strip()]
    if not pairs or not all(equals for _, equals, _ in pairs):
        raise ValueError("give limits such as LUT=20000,DSP=0")
    return {key.strip(): count.strip() for key, _, count in pairs}


def _listed(value: object) -> object:
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return value


Whole = Annotated[int, BeforeValidator(_whole)]
Positive = Annotated[float, BeforeValidator(_real), Field(gt=0, allow_inf_nan=False)]
Period = Annotated[Positive, Field(ge=1e-3, le=1e9)]
Listed = BeforeValidator(_listed)


class BuildConfig(BaseModel):
    """docs/config.md describes each key."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    format_version: Whole = FORMAT_VERSION
    model_path: Path | None = None
    output_dir: Path | None = None

    topk: Annotated[Whole, Field(ge=1)] | None = None
    input_name: str | None = None
    input_datatype: str | None = None
    input_scale: Positive | None = None
    max_multithreshold_bit_width: Annotated[Whole, Field(ge=1, le=16)] = 10
    standalone_thresholds: bool | None = None
    minimize_bit_width: bool = True

    synth_clk_period_ns: Period = 10.0
    hls_clk_period_ns: Period | None = None
    target_fps: Positive | None = None
    folding_config_file: Path | None = None
    specialize_layers_config_file: Path | None = None
    board: str | None = None
    fpga_part: str | None = None
    resource_budget: Annotated[dict[str, Whole] | None, BeforeValidator(_limits)] = None

    name: Annotated[str, AfterValidator(_name)] | None = None
    dma_ports: bool = False
    baud_rate: Annotated[Whole, Field(ge=300, le=3_000_000)] = 1_000_000

    auto_fifo_depths: bool = True
    fifo_depths: dict[str, Annotated[Whole, Field(ge=0)]] = {}
    fifo_target_fps: Positive | None = None
    fifo_tradeoff: bool = False
    fifo_exhaustive: bool = False

    verify: Annotated[tuple[VerifyWord, ...] | None, Listed] = None
    verify_steps: Annotated[tuple[VerifyStep, ...] | None, Listed] = None
    verify_input_npy: Path | None = None
    verify_expected_output_npy: Path | None = None
    verification_atol: Annotated[float, Field(ge=0)] = 1e-3
    verification_rtol: Annotated[float, Field(ge=0)] = 0
    verify_save_rtlsim_waveforms: bool = False
    sanitize: bool = False
    generate_outputs: Annotated[tuple[Output, ...], Listed] = ("estimate_reports", "stitched_ip")

    steps: Annotated[tuple[str, ...] | None, Listed] = None
    inject_steps_before: dict[str, Annotated[tuple[str, ...], Listed]] = {}
    inject_steps_after: dict[str, Annotated[tuple[str, ...], Listed]] = {}
    extra_passes: dict[str, tuple[str, ...] | str] = {}
    allow: Annotated[tuple[str, ...], Listed] = ()
    start_step: str | None = None
    stop_step: str | None = None
    check_passes: bool = True
    fail_on: Severity = "error"

    @property
    def target(self) -> Board | None:
        """The board; or else the part, if what it holds is known or is given as a budget."""
        if self.board:
            return find_board(self.board)
        limits = self.resource_budget
        budget = None if limits is None else resource_budget(limits)
        return bare_part(self.fpga_part, budget) if self.fpga_part else None

    @property
    def asked_for_board(self) -> list[str]:
        """The outputs for a board that are named: as such, or else by their steps, as in FINN."""
        steps = [self.start_step, self.stop_step]
        if "generate_outputs" not in self.model_fields_set:
            steps += self.steps or ()
        named = {*self.generate_outputs, *(BOARD_STEPS.get(step or "") for step in steps)}
        return [output for output in dict.fromkeys(BOARD_STEPS.values()) if output in named]

    @property
    def board_outputs(self) -> set[str]:
        """Those that are made. A package needs a bitstream, and a bitstream needs its driver."""
        asked = set(self.asked_for_board)
        if not (asked and self.board and find_board(self.board).platform):
            return set()
        return asked | {"pynq_driver"} | ({"bitfile"} if "deployment_package" in asked else set())

    @property
    def serial_board(self) -> Board | None:
        """The board, if this build wraps the design in a serial shell."""
        board = find_board(self.board) if self.board and self.board_outputs else None
        return board if board and isinstance(board.platform, SerialBoard) else None

    @property
    def budget(self) -> Resources | None:
        """What automatic folding may spend."""
        if self.resource_budget is not None:
            return resource_budget(self.resource_budget)
        return self.target.budget if self.target else None

    @property
    def device(self) -> Device:
        """The device that costs and synthesis are for."""
        return find_board(self.board).device if self.board else family_of(self.fpga_part)

    @property
    def interface(self) -> Interface:
        return Interface(self.name, self.dma_ports)

    @property
    def files(self) -> dict[str, Path]:
        """The files that the steps read, by key."""
        keys = (key for key in _PATH_KEYS if key not in ("model_path", "output_dir"))
        return {key: path for key in keys if (path := getattr(self, key))}


# The settings of FINN and finn-plus that steer Vivado, or methods of theirs that Leeboard replaces.
FINN_ONLY = frozenset(
    """auto_fifo_strategy config_path console_log_level cpp_driver_build_during_synthesis
    cpp_driver_transfer_type cpp_driver_version debug_fifo default_mem_mode default_swg_exception
    enable_build_pdb_debug enable_exception_snapshots enable_hw_debug enable_instrumentation
    experiments_config_path fifo_config_file fifosim_comm_mode fifosim_input_throttle
    fifosim_mpi_args fifosim_mpi_hosts fifosim_mpi_launcher fifosim_mpi_oversubscribe
    fifosim_n_inferences fifosim_save_waveform folding_two_pass_relaxation force_python_rtlsim
    force_rtl_conv_inp_gen fpga_memory functional_simulation infer_shuffle_skip_first
    instrumentation_avg_n instrumentation_no_dma large_fifo_mem_style layouts_config_file
    loop_body_hierarchy loop_body_range mlo multi_dnn_config_path mvau_wwidth_max
    partitioning_configuration requant_bitwidth_threshold rtlsim_batch_size rtlsim_use_vivado_comps
    save_intermediate_models shell_flow_type signature split_large_fifos stitched_ip_gen_dcp
    validation_dataset verbose verification_mean_atol verification_mean_rtol verify_nodewise_report
    verify_rtlsim_behavioral verify_save_full_context vitis_floorplan_file
    vitis_iodma_intf_max_width vitis_opt_strategy vitis_platform vivado_power_simulate_activity
    vivado_power_simulation_type""".split()  # noqa: SIM905
)
# FINN writes these names into every config that it saves, whether or not the files exist.
USUAL_SAMPLES = {
    "verify_input_npy": "input.npy",
    "verify_expected_output_npy": "expected_output.npy",
}
_PATH_KEYS = [
    key for key, field in BuildConfig.model_fields.items() if Path in get_args(field.annotation)
]


def make_config(
    path: Path | None, overrides: Mapping[str, Any]
) -> tuple[BuildConfig, list[Finding]]:
    """The file's settings under the overrides that are not None, and notes on those set aside.

    Paths in a file are relative to its folder or else, as in FINN, to the current one.
    """
    if path and path.suffix == ".py":
        raise script_error(path)
    document = read_document(path, "build config", "toml") if path else None
    given = dict(document.data) if document else {}
    require_known_version(given, FORMAT_VERSION, path)
    aside = sorted(key for key in given if key in FINN_ONLY)
    settings = {
        key: value
        for key, value in given.items()
        if key not in FINN_ONLY and value is not None and not key.startswith(("_", "//", "#", "$"))
    }
    for key in _PATH_KEYS:
        if path and isinstance(settings.get(key), str):
            written = os.path.expanduser(settings[key].strip().replace("\\", "/"))
            settings[key] = path.parent / written
            if key == "output_dir" or os.path.exists(settings[key]):
                continue
            if written == USUAL_SAMPLES.get(key) and not settings.get("verify_steps"):
                del settings[key]
            elif os.path.exists(written):
                settings[key] = Path(written)
    flags = {key: value for key, value in overrides.items() if value is not None}
    try:
        config = BuildConfig(**settings | flags)
    except pydantic.ValidationError as error:
        raise _explain(error, document, flags) from error
    if config.input_datatype is None and (config.input_scale or config.input_name):
        raise LeeboardError(
            "an input's scale or name is given without its datatype", "add --input-datatype"
        )
    if config.verify and "none" in config.verify and len(config.verify) > 1:
        raise LeeboardError("verify lists 'none' beside other words", "give one or the other")
    config = _with_the_boards_clock(config)
    if not aside or document is None:
        return config, []
    message = f"these settings of FINN's have no effect here: {', '.join(aside)}"
    return config, [NotProduced.finding(message, severity="note", source=document.where(aside[0]))]


def _with_the_boards_clock(config: BuildConfig) -> BuildConfig:
    """A serial shell runs on its board's oscillator by default. That still counts as not given."""
    board, given = config.serial_board, config.model_fields_set
    if board is None or "synth_clk_period_ns" in given:
        return config
    assert isinstance(board.platform, SerialBoard)
    values = dict(config) | {"synth_clk_period_ns": 1000 / board.platform.oscillator_mhz}
    return BuildConfig.model_construct(set(given), **values)


def script_error(path: Path) -> LeeboardError:
    """What to do with a FINN `build.py`."""
    return LeeboardError(
        f"{path} is a Python script, and a build takes a model and a file of settings",
        'in the script, save the DataflowBuildConfig with open("build.json", "w").write('
        'cfg.to_json()), giving steps of your own as "module:name"; then run `leeboard build '
        "MODEL.onnx --config build.json -o OUT`. To check FINN's own run of the script instead: "
        f"`leeboard watch -- python {shlex.quote(str(path))}`",
    )


def _explain(
    error: pydantic.ValidationError, document: Document | None, flags: Mapping[str, Any]
) -> LeeboardError:
    problem = error.errors()[0]
    key = str(problem["loc"][0])
    place = "" if document is None or key in flags else f"{document.where(*problem['loc'])}: "
    if problem["type"] == "extra_forbidden":
        known = [*BuildConfig.model_fields, *filter(None, [closest(key, FINN_ONLY)])]
        return LeeboardError(f"{place}{key!r} is not a setting", suggest(key, known))
    cause = f"{place}{key} cannot be {reprlib.repr(problem['input'])}"
    if problem["type"] == "literal_error":
        words = problem["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return LeeboardError(cause, suggest(str(problem["input"]), words))
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return LeeboardError(cause, reason)
