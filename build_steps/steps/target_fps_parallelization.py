from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BuildConfig
from leeboard.build_steps.steps.generate_estimate_reports import target_device
from leeboard.hardware.boards import find_board
from leeboard.hardware.resources import Resources, resource_budget
from leeboard.passes.folding import SetFolding, choose_folding, folding_document


def step_target_fps_parallelization(build: Build) -> None:
    """Choose PE and SIMD for the target or the budget, unless a folding file will."""
    config = build.config
    if build.folding_file is not None:
        return
    choice = choose_folding(
        build.design,
        target_cycles=cycles_for(config.target_fps, config),
        budget=_budget(config),
        device=target_device(config),
        clock_ns=config.synth_clk_period_ns,
    )
    build.report(choice.findings)
    build.passes.run(SetFolding(choice.attrs))
    build.folder.write_json("auto_folding_config.json", folding_document(build.design))


def cycles_for(fps: float | None, config: BuildConfig) -> int | None:
    """The most cycles that a frame may take at this rate."""
    return None if fps is None else max(int(min(1e9 / config.synth_clk_period_ns / fps, 1e18)), 1)


def _budget(config: BuildConfig) -> Resources | None:
    if config.resource_budget is not None:
        return resource_budget(config.resource_budget)
    return find_board(config.board).budget if config.board else None
