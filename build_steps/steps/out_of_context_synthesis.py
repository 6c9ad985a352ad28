import shutil

from leeboard.artifacts.folder import RTL
from leeboard.build_steps.build import Build
from leeboard.build_steps.steps.generate_estimate_reports import target_device
from leeboard.build_steps.verify.backends import tool_version
from leeboard.diagnostics.codes.build import NotProduced
from leeboard.hardware.estimates import fit_report, resource_report
from leeboard.hardware.resources import Resources
from leeboard.hardware.synthesis import synthesise


def step_out_of_context_synthesis(build: Build) -> None:
    """Count each layer's LUTs, flip-flops, BRAMs and DSPs with Yosys. There is no timing."""
    if not shutil.which("yosys"):
        message = "out_of_context_synth is not produced: yosys is not on PATH"
        return build.report([NotProduced.finding(message, fix="install yosys")])
    device = target_device(build.config)
    costs = synthesise(build.design, build.folder.root / RTL, device, build.bar("yosys"))
    build.verifier.tool_versions["yosys"] = tool_version("yosys")
    build.folder.write_json("report/ooc_synth_resources.json", resource_report(costs, device))
    fit = fit_report(sum(costs.values(), Resources()), build.config.board, build.design)
    return build.folder.write_json("report/ooc_synth_board_fit.json", fit)
