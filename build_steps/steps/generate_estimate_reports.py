from leeboard.build_steps.build import Build
from leeboard.build_steps.config import BuildConfig
from leeboard.hardware.boards import find_board
from leeboard.hardware.devices import family_of
from leeboard.hardware.devices.device import Device
from leeboard.hardware.estimates import estimate_reports
from leeboard.passes.folding.limits import limit_findings


def step_generate_estimate_reports(build: Build) -> None:
    """Estimate cycles, throughput, latency, memory and resources, into `report/`."""
    config, design = build.config, build.design
    reports = estimate_reports(
        design, config.synth_clk_period_ns, config.board, target_device(config)
    )
    for name, report in reports.items():
        build.folder.write_json(f"report/{name}", report)
    build.report(limit_findings(design, fpga_part(config)))


def fpga_part(config: BuildConfig) -> str | None:
    return config.fpga_part or (find_board(config.board).part if config.board else None)


def target_device(config: BuildConfig) -> Device:
    """The device that costs and synthesis are for."""
    return find_board(config.board).device if config.board else family_of(config.fpga_part)
