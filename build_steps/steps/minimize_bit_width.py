from leeboard.build_steps.build import Build
from leeboard.passes.lower.minimise_widths import MinimiseWidths


def step_minimize_bit_width(build: Build) -> None:
    """Narrow weights, thresholds, accumulators and streams to their exact ranges."""
    if build.config.minimize_bit_width:
        build.passes.run(MinimiseWidths())
