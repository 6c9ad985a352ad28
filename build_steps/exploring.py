"""The front of frame rate against resources, from one import of the model."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from leeboard.artifacts.folder import checkpoint
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.project import Project
from leeboard.build_steps.runner import Observer
from leeboard.build_steps.steps.folding import target_passes
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import as_ir
from leeboard.graph.io import load_proto
from leeboard.hardware.boards import BOARDS
from leeboard.hardware.design import read_design
from leeboard.hardware.estimates import design_cost, fit_report
from leeboard.hardware.sizing.plan import plan_fifos
from leeboard.hardware.sizing.report import sizing_report
from leeboard.passes.fifo.insert_dwc import InsertDWC
from leeboard.passes.folding import SetFolding
from leeboard.passes.folding.choose import judge_budget
from leeboard.passes.folding.front import front
from leeboard.passes.folding.search import Folding
from leeboard.passes.lower.minimise_widths import MinimiseWidths
from leeboard.passes.manager import PassManager
from leeboard.support.errors import LeeboardError

_LAST_STEP = "step_specialize_layers"


def up_to_folding(project: Project) -> Project:
    """The part of the project's build that all points share."""
    if file := project.config.folding_config_file:
        raise LeeboardError(
            f"{file} fixes the folding, so there is nothing to explore",
            "name the model alone, or take folding_config_file out of the config",
        )
    shared = {
        "start_step": None,
        "stop_step": _LAST_STEP,
        "verify": ("none",),
        "verify_steps": None,
    }
    return replace(project, config=project.config.model_copy(update=shared))


def points_of(
    root: Path, config: BuildConfig, most: int, observer: Observer
) -> tuple[list[dict[str, Any]], list[Finding]]:
    """`root` holds a build of `up_to_folding`. Each point has the figures that its build gives."""
    passes = PassManager(as_ir(load_proto(root / checkpoint(_LAST_STEP))), check=False)
    passes.run(*target_passes(config))
    device, progress = config.device, observer.bar("points")
    largest = max((board.device.capacity for board in BOARDS), key=device.area)
    design = read_design(passes.model, config.interface)
    found = front(design, device, config.synth_clk_period_ns, config.budget, largest, most)
    points = []
    for fps, folding in found:
        points.append(
            _point(PassManager(as_ir(passes.to_proto()), check=False), config, fps, folding)
        )
        if progress:
            progress(len(points), len(found))
    budget, clock_ns = config.budget, config.synth_clk_period_ns
    return points, [] if budget is None else judge_budget(found[-1][1], budget, None, clock_ns)


def _point(
    passes: PassManager, config: BuildConfig, fps: float, folding: Folding
) -> dict[str, Any]:
    passes.run(SetFolding(folding.attrs), *[MinimiseWidths()] * config.minimize_bit_width)
    design = read_design(passes.model, config.interface)
    fit = fit_report(design_cost(design, config.device), config.target, design, config.device)
    passes.run(InsertDWC())
    design = read_design(passes.model, config.interface)
    sizing = sizing_report(plan_fifos(design), design)
    return {
        "target_fps": math.floor(fps) if fps.is_integer() else fps,
        "frames_per_second": 1e9 / config.synth_clk_period_ns / sizing["cycles_per_frame"],
        "cycles_per_frame": sizing["cycles_per_frame"],
        "latency_cycles": sizing["latency_cycles"],
        "fifo_bits": sizing["total_bits"],
        "resources": fit["total"],
        "fits": fit["fits"],
    }
