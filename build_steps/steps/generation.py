"""Writing the C++ and the Verilog, and measuring them."""

import shutil

from leeboard.artifacts.folder import HLS, RTL
from leeboard.artifacts.network import RunOptions
from leeboard.build_steps.build import Build
from leeboard.build_steps.verify.backends import tool_version
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.hardware import hls, rtl
from leeboard.hardware.estimates import fit_report, resource_report
from leeboard.hardware.resources import Resources
from leeboard.hardware.rtl.modules import library_sources
from leeboard.hardware.synthesis import synthesise
from leeboard.passes.folding.limits import limit_findings

_WAVEFORM = "verification_output/stitched_ip_rtlsim.vcd"


def step_hw_codegen(build: Build) -> None:
    """Write each layer's HLS C++, with its weights packed."""
    build.folder.write_tree(HLS, hls.layer_sources(build.design))
    # The estimates report these, but a step list may leave them out.
    if not (build.folder.root / "report/estimate_board_fit.json").is_file():
        build.report(limit_findings(build.design, build.fpga_part))


def step_hw_ipgen(build: Build) -> None:
    """Write each layer's Verilog and memory files. No vendor tool runs."""
    build.folder.write_tree(RTL, rtl.layer_sources(build.design))


def step_create_stitched_ip(build: Build) -> None:
    """Join the layers into one top level, in C++ and in Verilog, and verify it."""
    config, design, verifier = build.config, build.design, build.verifier
    design.require_wired()
    part, clock_ns = build.fpga_part, config.synth_clk_period_ns
    hls_clock_ns = config.hls_clk_period_ns or clock_ns
    build.folder.write_tree(HLS, hls.top_sources(design, hls_clock_ns, part))
    # Layers that an earlier version wrote may lack a shared module that the file list now names.
    shared = design.interface.verilog_files(library_sources(design.layers))
    lacking = {
        name: text for name, text in shared.items() if not (build.folder.root / RTL / name).exists()
    }
    build.folder.write_tree(RTL, {**lacking, **rtl.top_sources(design, clock_ns, part)})
    if not verifier.backends:
        return
    waveform = config.verify_save_rtlsim_waveforms and "rtlsim" in verifier.backends
    if waveform:
        build.folder.claim(_WAVEFORM)
    options = RunOptions(
        sanitize=config.sanitize,
        waveform=build.folder.root / _WAVEFORM if waveform else None,
        progress=build.bar("rtlsim"),
    )
    findings = verifier.stitched(build.network, options)
    build.folder.write_json("report/verification.json", verifier.to_json())
    build.report(findings)


def step_measure_rtlsim_performance(build: Build) -> None:
    """Measure cycles a frame and latency in Verilator, with frames back to back."""
    run = build.verifier.measured
    if run is None:
        if _lacks_tool(build, "verilator", "rtlsim_performance"):
            return
        network = build.network
        sent = network.host_before(build.verifier.samples(network.parent.graph)[:2])
        options = RunOptions(progress=build.bar("rtlsim"))
        run = network.accelerate(network.streams(sent), "rtlsim", options)
        build.report(run.findings)
    assert run.cycles_per_frame and run.latency_cycles is not None
    clock_ns = build.config.synth_clk_period_ns
    report = {
        "format_version": 1,
        "cycles_per_frame": run.cycles_per_frame,
        "latency_cycles": run.latency_cycles,
        "peak_fill": dict(run.peak_fill),
        "fclk[mhz]": 1000 / clock_ns,
        "stable_throughput[images/s]": 1e9 / clock_ns / run.cycles_per_frame,
    }
    build.folder.write_json("report/rtlsim_performance.json", report)


def step_out_of_context_synthesis(build: Build) -> None:
    """Count each layer's LUTs, flip-flops, BRAMs and DSPs with Yosys. There is no timing."""
    if _lacks_tool(build, "yosys", "out_of_context_synth"):
        return
    device = build.device
    costs = synthesise(build.design, build.folder.root / RTL, device, build.bar("yosys"))
    build.verifier.tool_versions["yosys"] = tool_version("yosys")
    build.folder.write_json("report/ooc_synth_resources.json", resource_report(costs, device))
    fit = fit_report(sum(costs.values(), Resources()), build.config.target, build.design, device)
    build.folder.write_json("report/ooc_synth_board_fit.json", fit)


def _lacks_tool(build: Build, tool: str, output: str) -> bool:
    if missing := not shutil.which(tool):
        message = f"{output} is not produced: {tool} is not on PATH"
        build.report([NotProduced.finding(message, fix=f"install {tool}")])
    return missing
