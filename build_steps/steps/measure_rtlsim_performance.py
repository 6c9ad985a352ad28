import shutil

from leeboard.artifacts.network import RunOptions
from leeboard.build_steps.build import Build
from leeboard.diagnostics.codes.build import NotProduced


def step_measure_rtlsim_performance(build: Build) -> None:
    """Measure cycles a frame and latency in Verilator, with frames back to back."""
    run = build.verifier.measured
    if run is None and not shutil.which("verilator"):
        message = "rtlsim_performance is not produced: verilator is not on PATH"
        return build.report([NotProduced.finding(message, fix="install verilator")])
    if run is None:
        network = build.network
        sent = network.host_before(build.verifier.samples(network.parent.graph)[:2])
        options = RunOptions(progress=build.bar("rtlsim"))
        run = network.accelerate(network.streams(sent), "rtlsim", options)
        build.report(run.findings)
    assert run.cycles_per_frame and run.latency_cycles is not None
    clock_ns = build.config.synth_clk_period_ns
    return build.folder.write_json(
        "report/rtlsim_performance.json",
        {
            "format_version": 1,
            "cycles_per_frame": run.cycles_per_frame,
            "latency_cycles": run.latency_cycles,
            "peak_fill": dict(run.peak_fill),
            "fclk[mhz]": 1000 / clock_ns,
            "stable_throughput[images/s]": 1e9 / clock_ns / run.cycles_per_frame,
        },
    )
