from leeboard.build_steps.build import Build
from leeboard.build_steps.folder import HLS
from leeboard.hardware import hls


def step_hw_codegen(build: Build) -> None:
    """Write each layer's HLS C++, with its weights packed."""
    build.folder.write_tree(HLS, hls.layer_sources(build.design))
