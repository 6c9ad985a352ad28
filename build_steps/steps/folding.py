"""Choosing how each layer is implemented, and estimating what that costs."""

from collections.abc import Sequence
from typing import Any

from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BuildConfig
from leeboard.diagnostics.finding import Finding
from leeboard.hardware.estimates import estimate_reports
from leeboard.hardware.shells.uart import line_frame_rate
from leeboard.passes.base import Pass
from leeboard.passes.folding import (
    SetDspBlock,
    SetFolding,
    SetPipelining,
    SpecializeLayers,
    choose_folding,
    folding_document,
    resolve_entries,
)
from leeboard.passes.folding.choose import cycles_for
from leeboard.passes.folding.limits import limit_findings
from leeboard.passes.lower.minimise_widths import MinimiseWidths


def step_specialize_layers(build: Build) -> None:
    """Give each layer FINN's `_hls` or `_rtl` op type, as a specialisation file prefers."""
    if build.specialisation_file is not None:
        attrs, findings = resolve_entries(build.specialisation_file, build.design)
        build.report(findings)
        build.passes.run(SetFolding(attrs))
    build.passes.run(SpecializeLayers())


def step_target_fps_parallelization(build: Build) -> None:
    """Choose PE and SIMD for the target or the budget, unless a folding file will."""
    if build.folding_file is not None:
        return
    config = build.config
    line_fps = line_frame_rate(build.design, config.baud_rate) if config.serial_board else None
    _fold(build, default_fps=line_fps, budget=config.budget)
    build.folder.write_json("auto_folding_config.json", folding_document(build.design))


def step_apply_folding_config(build: Build) -> None:
    """Apply the folding file, and fold the layers that it leaves out to keep up with the rest."""
    if build.folding_file is not None:
        fixed, findings = resolve_entries(build.folding_file, build.design)
        _fold(build, findings, fixed=fixed)
    build.folder.write_json("final_hw_config.json", folding_document(build.design))


def target_passes(config: BuildConfig) -> list[Pass]:
    """They tell the layers what their costs and schedules depend on, before any is folded."""
    return [SetPipelining(config.synth_clk_period_ns), SetDspBlock(config.device.dsp_block)]


def _fold(
    build: Build, findings: Sequence[Finding] = (), default_fps: float | None = None, **limits: Any
) -> None:
    fps, clock_ns = build.config.target_fps or default_fps, build.config.synth_clk_period_ns
    cycles = None if fps is None else cycles_for(fps, clock_ns)
    build.passes.run(*target_passes(build.config))
    choice = choose_folding(
        build.design, target_cycles=cycles, device=build.device, clock_ns=clock_ns, **limits
    )
    build.report([*findings, *choice.findings])
    build.passes.run(SetFolding(choice.attrs))


def step_minimize_bit_width(build: Build) -> None:
    """Narrow weights, thresholds, accumulators and streams to their exact ranges."""
    if build.config.minimize_bit_width:
        build.passes.run(MinimiseWidths())


def step_generate_estimate_reports(build: Build) -> None:
    """Estimate cycles, throughput, latency, memory and resources, into `report/`."""
    config, design = build.config, build.design
    reports = estimate_reports(design, config.synth_clk_period_ns, config.target, build.device)
    for name, report in reports.items():
        build.folder.write_json(f"report/{name}", report)
    build.report(limit_findings(design, build.fpga_part))
