from leeboard.artifacts.folder import HLS, RTL
from leeboard.artifacts.network import RunOptions
from leeboard.build_steps.build import Build
from leeboard.build_steps.steps.generate_estimate_reports import fpga_part
from leeboard.hardware import hls, rtl

_WAVEFORM = "verification_output/stitched_ip_rtlsim.vcd"


def step_create_stitched_ip(build: Build) -> None:
    """Join the layers into one top level, in C++ and in Verilog, and verify it."""
    config, design, verifier = build.config, build.design, build.verifier
    design.require_wired()
    part = fpga_part(config)
    clock_ns = config.synth_clk_period_ns
    build.folder.write_tree(
        HLS, hls.top_sources(design, config.hls_clk_period_ns or clock_ns, part)
    )
    build.folder.write_tree(RTL, rtl.top_sources(design, clock_ns, part))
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
