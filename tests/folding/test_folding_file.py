import json

import pytest

from leeboard.diagnostics.code import all_codes
from leeboard.passes.folding import (
    SetFolding,
    SpecializeLayers,
    choose_folding,
    folding_document,
    read_folding_file,
    resolve_entries,
)
from leeboard.support.errors import LeeboardError
from tests.folding import designs
from tests.folding.designs import resolved
from tests.layers import design_of

WINDOW = "ConvolutionInputGenerator"
CHAIN = design_of(designs.perceptron(8, 8, 8, 8))
CONVOLUTIONAL = design_of(designs.convolutional())


def pe_by_node(tmp_path, keys, design=CHAIN):
    """The n-th key has PE = 2**n."""
    attrs, findings = resolved(tmp_path, {k: {"PE": 2**n} for n, k in enumerate(keys)}, design)
    assert findings == []
    return {name: each["PE"] for name, each in attrs.items()}


@pytest.mark.parametrize(
    "keys",
    [
        ["MVAU_0", "MVAU_1", "MVAU_2"],
        ["MVAU_rtl_0", "MVAU_rtl_1", "MVAU_rtl_2"],
        ["MVAU_hls_0", "MVAU_rtl_1", "MVAU_hls_2"],
        ["MVAU_hls_0", "MVAU_rtl_0", "MVAU_hls_1"],
        ["MVAU_rtl_0", "MVAU_hls_0", "MVAU_hls_1"],
        ["StreamingFCLayer_Batch_0", "MatrixVectorActivation_1", " mvau_HLS_2"],
    ],
)
def test_entries_apply_by_kind_and_order(tmp_path, keys):
    assert pe_by_node(tmp_path, keys) == {"MVAU_0": 1, "MVAU_1": 2, "MVAU_2": 4}
    specialised = designs.after(designs.perceptron(8, 8, 8, 8), SpecializeLayers())
    expected = {"MVAU_hls_0": 1, "MVAU_hls_1": 2, "MVAU_hls_2": 4}
    assert pe_by_node(tmp_path, keys, specialised) == expected


def test_a_sorted_file_applies_by_name_to_the_design_that_it_was_written_for(tmp_path):
    design = designs.after(designs.perceptron(8, 8, 8, 8), SpecializeLayers({"MVAU_0": "rtl"}))
    keys = ["MVAU_hls_0", "MVAU_hls_1", "MVAU_rtl_0"]
    assert pe_by_node(tmp_path, keys, design) == dict(zip(keys, (1, 2, 4)))


@pytest.mark.parametrize(
    ("others", "meant"),
    [
        ({}, 2),
        ({"StreamingMaxPool_hls_0": {}}, 2),
        ({"Pool_hls_0": {}}, 1),
        ({f"{WINDOW}_rtl_3": {}}, 1),
    ],
)
def test_older_files_do_not_count_the_windows_of_max_pools(tmp_path, others, meant):
    attrs, findings = resolved(tmp_path, {f"{WINDOW}_rtl_1": {"SIMD": 2}} | others, CONVOLUTIONAL)
    assert (attrs[f"{WINDOW}_{meant}"], findings) == ({"SIMD": 2}, [])


def test_the_pe_that_a_retired_max_pool_ignored_does_not_slow_the_design(tmp_path):
    attrs, findings = resolved(tmp_path, {"StreamingMaxPool_Batch_0": {"PE": 1}}, CONVOLUTIONAL)
    assert (attrs, [(each.severity, each.node) for each in findings]) == ({}, [("note", "Pool_0")])


def test_retired_elementwise_layers_are_told_apart(tmp_path):
    layers = designs.residual(8, 2)
    layers.append(designs.add("ElementwiseAdd_1", layers[-1], None, 8))
    found = pe_by_node(tmp_path, ["ChannelwiseOp_hls_0", "AddStreams_Batch_0"], design_of(layers))
    assert found == {"ElementwiseAdd_1": 1, "ElementwiseAdd_0": 2}


def test_an_input_quantiser_that_finn_left_on_the_host_is_not_counted(tmp_path):
    layers = [designs.thresholding("Thresholding_0", None, 8)]
    layers.append(designs.mvau("MVAU_0", layers[-1], 8, 8))
    layers.append(designs.thresholding("Thresholding_1", layers[-1], 8))
    found = pe_by_node(tmp_path, ["MVAU_0", "Thresholding_0"], design_of(layers))
    assert found == {"MVAU_0": 1, "Thresholding_1": 2}
    assert pe_by_node(tmp_path, ["Thresholding_0", "MVAU_0"], design_of(layers))["Thresholding_0"]


def test_defaults_apply_where_an_entry_is_silent(tmp_path):
    defaults = {"PE": [2, ["MVAU_hls"], 4, "VVAU_hls"], "resType": ["dsp", "all"]}
    attrs, findings = resolved(tmp_path, {"Defaults": defaults, "MVAU_1": {"PE": 8}}, CONVOLUTIONAL)
    assert findings == []
    assert attrs == {
        name: {"PE": pe, "resType": "dsp"}
        for name, pe in (("MVAU_0", 2), ("MVAU_1", 8), ("VVAU_0", 4))
    }


@pytest.mark.parametrize(
    ("entries", "line", "fix"),
    [
        ({"MVAU_0": {}, "MVAU_1": {}, "MVA_2": {}}, 4, "did you mean 'MVAU_2'?"),
        ({"MVAU_1": {}, "MVAU_2": {}, "MVAU_3": {}}, 4, "from 0; did you mean 'MVAU_0'?"),
        ({"MVAU": {}}, 2, "did you mean 'MVAU_"),
        ({"LabelSelect_hls_0": {}}, 2, "--topk"),
        ({"VVAU_hls_0": {}}, 2, "no VVAU layer"),
        ({"Defaults": {"PE": [2, ["MVA_hls"]]}}, 3, "did you mean 'MVAU'"),
    ],
)
def test_what_matches_nothing_is_a_warning_with_a_suggestion(tmp_path, entries, line, fix):
    attrs, (finding,) = resolved(tmp_path, entries, CHAIN)
    assert (attrs, finding.rule, finding.severity) == ({}, "unmatched-folding-entry", "warning")
    assert finding.source == f"{tmp_path}/folding.json:{line}"
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"MVAU_1": {"PE": 3}}, r"json:3: PE = 3 does not divide MH = 8 of MVAU_1\n.*1, 2, 4, 8$"),
        ({"MVAU_1": {"SIMD": 0}}, "choose SIMD from 1, 2, 4, 8"),
        ({"MVAU_1": {"SIMD": -2}}, "choose SIMD from 1, 2, 4, 8"),
        ({"MVAU_1": {"PE": 2.5}}, "cannot be 2.5"),
        ({"MVAU_1": {"PE": True}}, "cannot be True"),
        ({"MVAU_1": {"ram_style": "blok"}}, "did you mean 'block'"),
        ({"MVAU_1": {"resType": ["dsp"]}}, "resType of MVAU_1 cannot be"),
        ({"MVAU_1": 4}, "not a table of settings"),
        ({"Defaults": {"PE": [2]}}, "the default for PE cannot be"),
        ({"Defaults": {"PE": [3, "all"]}}, "does not divide"),
        ({"MVAU_1": {}, "MatrixVectorActivation_1": {}}, "both mean the layer MVAU_1"),
    ],
)
def test_bad_values_are_refused(tmp_path, entries, message):
    with pytest.raises(LeeboardError, match=message):
        resolved(tmp_path, entries, CHAIN)


@pytest.mark.parametrize(
    ("setting", "value", "severities"),
    [
        ("runtime_writeable_weights", 0, []),
        ("runtime_writeable_weights", 1, ["warning"]),
        ("mem_mode", "internal_embedded", []),
        ("mem_mode", "internal_decoupled", ["note"]),
        ("mem_mode", "external", ["warning"]),
        ("parallel_window", 1, ["warning"]),
        ("SIMDD", 2, ["warning"]),
        ("slr", [1], ["note"]),
        ("inFIFODepths", [32], ["note"]),
    ],
)
def test_other_settings_are_reported_once_unless_they_hold(tmp_path, setting, value, severities):
    attrs, findings = resolved(tmp_path, {f"MVAU_{n}": {setting: value} for n in range(3)}, CHAIN)
    assert (attrs, [finding.severity for finding in findings]) == ({}, severities)
    assert {finding.rule for finding in findings} <= all_codes().keys()


def test_fifo_entries_are_set_aside_with_one_note(tmp_path):
    entries = {f"StreamingFIFO_rtl_{n}": {"depth": 32} for n in range(3)}
    _, (finding,) = resolved(tmp_path, entries | {"StreamingDataWidthConverter_hls_0": {}}, CHAIN)
    assert (finding.rule, finding.severity) == ("fifo-entries-set-aside", "note")


def test_a_vvau_keeps_its_simd(tmp_path):
    entries = {"VVAU_hls_0": {"PE": 2, "SIMD": 2}}
    assert resolved(tmp_path, entries, CONVOLUTIONAL) == ({"VVAU_0": {"PE": 2, "SIMD": 2}}, [])


def test_a_depthwise_window_and_its_reader_are_made_to_agree(tmp_path):
    entries = {f"{WINDOW}_1": {"SIMD": 4}, "Pool_0": {"PE": 2}}
    attrs, (finding,) = resolved(tmp_path, entries, CONVOLUTIONAL)
    assert attrs == {f"{WINDOW}_1": {"SIMD": 4}, "Pool_0": {"PE": 4}}
    assert finding.rule == "folding-conflict"


def test_a_specialisation_file_is_honoured_where_finn_has_the_variant(tmp_path):
    entries = {name: {"preferred_impl_style": "rtl"} for name in ("MVAU_1", "StreamingMaxPool_0")}
    attrs, findings = resolved(tmp_path, entries, CONVOLUTIONAL)
    design = designs.after(designs.convolutional(), SetFolding(attrs), SpecializeLayers())
    assert [design.layers[n].name for n in (2, 4, 6)] == ["MVAU_hls_0", "Pool_hls_0", "MVAU_rtl_0"]
    assert [(finding.severity, finding.node) for finding in findings] == [("note", "Pool_0")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '\ufeff{"_comment": "x",\r\n"MVAU_0": {"pe": "2", "RAM_STYLE": "Block"}}'),
        ("a.yaml", "Defaults:\nMVAU_0:\n  PE: 2.0\n  ram_style: block\n"),
        ("a.toml", '[MVAU_0]\nPE = 2\nram_style = "block"\n'),
    ],
)
def test_files_are_read_however_they_were_typed(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    found = resolve_entries(read_folding_file(tmp_path / name), CHAIN)
    assert found == ({"MVAU_0": {"PE": 2, "ram_style": "block"}}, [])


@pytest.mark.parametrize(
    ("keys", "fusable", "expected"),
    [
        (["Thresholding_rtl_0", "MVAU_hls_0"], 3, False),
        (["MVAU_hls_0"], 3, False),
        (["Thresholding_rtl_2"], 3, True),
        (["Thresholding_rtl_0", "Thresholding_hls_0"], 3, True),
        (["Thresholding_rtl_0"], 3, None),
        (["Thresholding_rtl_2"], 0, None),
    ],
)
def test_thresholding_entries_tell_whether_thresholds_stand_alone(
    tmp_path, keys, fusable, expected
):
    (tmp_path / "a.json").write_text(json.dumps({key: {} for key in keys}))
    assert read_folding_file(tmp_path / "a.json").standalone_thresholds(fusable, 1) is expected


@pytest.mark.parametrize("styles", [{}, {"MVAU_0": "rtl"}])
def test_a_written_file_reads_back_to_the_same_folding(tmp_path, styles):
    layers, specialise = designs.convolutional(), SpecializeLayers(styles)
    unfolded = designs.after(layers, specialise)
    fixed = {"MVAU_hls_0": {"ram_style": "block", "resType": "dsp"}}
    choice = choose_folding(unfolded, target_cycles=200, fixed=fixed)
    document = folding_document(designs.after(layers, specialise, SetFolding(choice.attrs)))
    attrs, findings = resolved(tmp_path, document, unfolded)
    assert (choose_folding(unfolded, fixed=attrs), findings) == (choice, [])
