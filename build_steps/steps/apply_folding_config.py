from leeboard.build_steps.build import Build
from leeboard.build_steps.steps.generate_estimate_reports import target_device
from leeboard.build_steps.steps.target_fps_parallelization import cycles_for
from leeboard.passes.folding import SetFolding, choose_folding, folding_document, resolve_entries


def step_apply_folding_config(build: Build) -> None:
    """Apply the folding file, and fold the layers that it leaves out to keep up with the rest."""
    config = build.config
    if build.folding_file is not None:
        design = build.design
        fixed, findings = resolve_entries(build.folding_file, design)
        choice = choose_folding(
            design,
            target_cycles=cycles_for(config.target_fps, config),
            fixed=fixed,
            device=target_device(config),
            clock_ns=config.synth_clk_period_ns,
        )
        build.report([*findings, *choice.findings])
        build.passes.run(SetFolding(choice.attrs))
    build.folder.write_json("final_hw_config.json", folding_document(build.design))
