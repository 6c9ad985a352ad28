from leeboard.artifacts.folder import REFERENCE
from leeboard.build_steps.build import Build
from leeboard.passes import streamline


def step_streamline(build: Build) -> None:
    """Turn the network into integer arithmetic and thresholds."""
    reference = build.passes.model
    build.folder.write(REFERENCE, build.passes.to_proto().SerializeToString())
    build.report(build.verifier.expected(reference))
    build.passes.run(*streamline.pipeline(build.config.max_multithreshold_bit_width))
    build.report(build.verifier.streamlined(reference, build.passes.model))
