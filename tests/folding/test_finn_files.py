from dataclasses import replace

import pytest

import leeboard
from leeboard.hardware.devices.amd import AMD
from leeboard.hardware.estimates import design_cost, uram_constants
from leeboard.passes.folding import choose_folding
from tests.folding.corpus import FOLDING_FILES, build, design_after

CASES = [
    pytest.param(
        file, marks=[pytest.mark.slow] if file.endswith(("w1a2", "ZCU102", "U250")) else []
    )
    for file in FOLDING_FILES
]


@pytest.mark.parametrize("file", CASES)
def test_a_file_gives_finns_rate_and_automatic_folding_is_no_larger(corpus, tmp_path, file):
    styles = corpus / f"finn/folding/{file}_specialize_layers.json"
    step = "step_apply_folding_config"
    findings = build(corpus, file, tmp_path, step, specialize_layers_config_file=styles)
    # The one file that asks for something that is not built: weights written at run time.
    expected = ["runtime_writeable_weights"] if file.endswith("ZCU104") else []
    assert [each.message.split()[0] for each in findings if each.severity != "note"] == expected

    design, cycles = design_after(tmp_path, step), FOLDING_FILES[file][2]
    assert max(layer.op.cycles for layer in design.layers) == cycles

    choice = choose_folding(design_after(tmp_path, "step_specialize_layers"), target_cycles=cycles)
    assert choice.cycles <= cycles
    # This device cannot fill UltraRAM with weights, so those of a file are priced in blocks.
    in_blocks = {layer: layer.with_attrs(**{key: "block"}) for layer, key in uram_constants(design)}
    design = replace(design, layers=tuple(in_blocks.get(layer, layer) for layer in design.layers))
    assert AMD.area(choice.resources) <= AMD.area(design_cost(design, AMD))


@pytest.mark.parametrize(("file", "is_costly"), [("tfc-w2a2", True), ("cnv-w1a1", False)])
def test_a_costly_file_is_told_with_the_target_that_replaces_it(corpus, tmp_path, file, is_costly):
    file, step = f"bnn-pynq/{file}", "step_apply_folding_config"
    told = [each for each in build(corpus, file, tmp_path, step) if each.rule == "costly-folding"]
    assert len(told) == is_costly
    for finding in told:
        rate, out = float(finding.fix.split()[-1]), tmp_path / "automatic"
        model, topk, cycles = FOLDING_FILES[file]
        settings = {"target_fps": rate, "topk": topk, "stop_step": step, "verify": ["none"]}
        leeboard.build(corpus / f"models/{model}.onnx", out, **settings)
        design = design_after(out, step)
        assert max(layer.op.cycles for layer in design.layers) == cycles
        assert f"LUT against {design_cost(design, AMD).luts:,}" in finding.why
