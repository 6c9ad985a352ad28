from leeboard.artifacts.folder import HLS
from leeboard.build_steps.build import Build
from leeboard.build_steps.steps.generate_estimate_reports import fpga_part
from leeboard.hardware import hls
from leeboard.passes.folding.limits import limit_findings


def step_hw_codegen(build: Build) -> None:
    """Write each layer's HLS C++, with its weights packed."""
    build.folder.write_tree(HLS, hls.layer_sources(build.design))
    # The estimates report these, but a step list may leave them out.
    if not (build.folder.root / "report/estimate_board_fit.json").is_file():
        build.report(limit_findings(build.design, fpga_part(build.config)))
