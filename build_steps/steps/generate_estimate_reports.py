from leeboard.build_steps.build import Build
from leeboard.hardware.estimates import estimate_reports


def step_generate_estimate_reports(build: Build) -> None:
    """Estimate cycles, throughput, latency, memory and resources, into `report/`."""
    config = build.config
    reports = estimate_reports(build.design, config.synth_clk_period_ns, config.board)
    for name, report in reports.items():
        build.folder.write_json(f"report/{name}", report)
