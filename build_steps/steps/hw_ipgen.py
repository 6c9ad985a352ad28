from leeboard.artifacts.folder import RTL
from leeboard.build_steps.build import Build
from leeboard.hardware import rtl


def step_hw_ipgen(build: Build) -> None:
    """Write each layer's Verilog and memory files. No vendor tool runs."""
    build.folder.write_tree(RTL, rtl.layer_sources(build.design))
