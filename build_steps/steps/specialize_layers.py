from leeboard.build_steps.build import Build
from leeboard.passes.folding import SetFolding, SpecializeLayers, resolve_entries


def step_specialize_layers(build: Build) -> None:
    """Give each layer FINN's `_hls` or `_rtl` op type, as a specialisation file prefers."""
    if build.specialisation_file is not None:
        attrs, findings = resolve_entries(build.specialisation_file, build.design)
        build.report(findings)
        build.passes.run(SetFolding(attrs))
    build.passes.run(SpecializeLayers())
