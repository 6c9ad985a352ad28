import json

import numpy as np
import pytest

from leeboard.hardware.layers import layer_specs
from leeboard.passes import PassManager
from leeboard.passes.folding import SetFolding, SpecializeLayers
from leeboard.passes.folding.kinds import PLUMBING
from leeboard.passes.lookup import parse_pass
from leeboard.support.errors import LeeboardError
from tests.folding import designs
from tests.layers import KINDS, model_of, random_layer


def names(design):
    return [layer.op.node.name for layer in design.layers]


def test_layers_and_tensors_are_named_as_in_finn_and_the_interface_is_kept():
    design = designs.after(designs.convolutional()[:3], SpecializeLayers())
    assert names(design) == ["Thresholding_rtl_0", "ConvolutionInputGenerator_rtl_0", "MVAU_hls_0"]
    node = design.layers[2].op.node
    assert (node.op_type, node.domain) == ("MVAU_hls", "finn.custom_op.fpgadataflow.hls")
    assert node.inputs == (
        "ConvolutionInputGenerator_rtl_0_out0",
        "MVAU_hls_0_param0",
        "MVAU_hls_0_param1",
    )
    assert (design.inputs[0].tensor, node.outputs) == ("Thresholding_0_in0", ("MVAU_0_out0",))


def test_each_style_is_numbered_on_its_own():
    preferred = SetFolding({"MVAU_2": {"preferred_impl_style": "rtl"}})
    layers = designs.perceptron(2, 2, 2, 2)
    design = designs.after(layers, preferred, SpecializeLayers({"MVAU_0": "rtl"}))
    assert names(design) == ["MVAU_rtl_0", "MVAU_hls_0", "MVAU_rtl_1"]


def test_a_new_name_never_takes_that_of_an_input():
    first = designs.mvau("MVAU_0", "MVAU_hls_0_out0", 2, 2)
    design = designs.after([first, designs.mvau("MVAU_1", first, 2, 2)], SpecializeLayers())
    assert len({link.tensor for link in design.links}) == 3


def test_a_second_run_changes_nothing():
    rng = np.random.default_rng(0)
    manager = PassManager(model_of([random_layer(kind, rng) for kind in KINDS]))
    assert [manager.run(SpecializeLayers()) for _ in range(2)] == [True, False]


def test_the_styles_are_those_that_finn_has(corpus):
    ops = json.loads((corpus / "finn/hardware_ops.json").read_text())
    specs = layer_specs().items()
    styles = {op.kind_of(name): spec.styles for op, spec in specs for name in op.op_types}
    built = {kind for kind in styles if "Elementwise" not in kind or kind[-3:] in "Add Sub Mul"}
    kinds = built & set(ops["finn.custom_op.fpgadataflow"])
    assert kinds >= {"MVAU", "LabelSelect", *PLUMBING}
    for kind in kinds:
        finns = {
            s for s in ("hls", "rtl") if f"{kind}_{s}" in ops[f"finn.custom_op.fpgadataflow.{s}"]
        }
        assert set(styles[kind]) == finns, kind


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (SetFolding({"MVAU_0": {"PE": 3}}), "choose PE from 1, 2, 4"),
        (SetFolding({"MVAU_0": {"SIMD": 0}}), "SIMD cannot be 0"),
        (SetFolding({"MVA_0": {"PE": 2}}), "did you mean 'MVAU_0'"),
        (SpecializeLayers({"MVAU_0": "vhdl"}), "write hls or rtl"),
        (SpecializeLayers({"MVA_0": "hls"}), "did you mean 'MVAU_0'"),
    ],
)
def test_bad_options_are_refused(bad, message):
    with pytest.raises(LeeboardError, match=message):
        designs.after(designs.perceptron(6, 4), bad)


def test_a_folding_can_be_given_on_the_command_line():
    folding = SetFolding({"MVAU_0": {"PE": 2}})
    assert parse_pass(folding.spec) == folding
