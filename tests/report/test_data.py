import json
import shutil
from dataclasses import astuple

import pytest
from click.testing import CliRunner

from leeboard.cli.main import cli
from leeboard.graph.constant import Constant
from leeboard.invariants.examples import parse_model
from leeboard.report import TensorError, render_build, render_trace
from leeboard.report.build import view_build
from leeboard.report.records import Change
from leeboard.support.errors import LeeboardError
from tests.report.folders import drifting, page_data, residual, write_reports, write_steps


def tensor(view, column, name):
    return next(t for t in view.graphs[view.steps[column].graph].tensors if t.name == name)


def test_each_change_is_judged_by_its_step(tmp_path):
    view = view_build(drifting(tmp_path))
    declared = Change("datatype", "INT16", "INT8", "declared", "datatypes")
    assert tensor(view, 1, "a").changes == (declared,)
    assert tensor(view, 2, "a").changes == (Change("datatype", "INT8", "UINT3", "benign"),)
    assert tensor(view, 3, "inner").changes == (Change("dtype", "int64", "float32", "error"),)
    assert tensor(view, 3, "inner").derived == "int64[1, 1]"
    assert tensor(view, 3, "y").changes == ()


def test_a_row_follows_the_tensor_and_not_its_name(tmp_path):
    swapped = residual(b="c", c="b")
    view = view_build(write_steps(tmp_path, step_tidy_up=residual(), step_hw_codegen=swapped))
    assert tensor(view, 1, "c").track == tensor(view, 0, "b").track
    assert tensor(view, 1, "b").track == tensor(view, 0, "c").track


def test_a_change_with_a_warning_is_not_called_harmless(tmp_path):
    steps = {"step_tidy_up": residual("UINT3"), "step_hw_codegen": residual("INT16")}
    view = view_build(write_steps(tmp_path, **steps))
    assert tensor(view, 1, "a").changes == (Change("datatype", "UINT3", "INT16", "warning"),)


@pytest.mark.parametrize(
    ("step", "verdict"), [("step_prepare_synthesis", "declared"), ("step_hw_codegen", "error")]
)
def test_a_new_shape_of_an_input_needs_the_word_interface(tmp_path, step, verdict):
    one, two = (
        parse_model(f"g (float[{n},3] x) => (float[{n},3] y) {{ y = Relu(x) }}") for n in "12"
    )
    view = view_build(write_steps(tmp_path, step_tidy_up=one, **{step: two}))
    assert [change[:4] for change in map(astuple, tensor(view, 1, "x").changes)] == [
        ("shape", "[1, 3]", "[2, 3]", verdict)
    ]


def test_a_failed_build_ends_in_the_models_around_the_faulty_pass(failed_build):
    view = view_build(failed_build)
    assert view.status == "failed"
    assert [s.detail for s in view.steps[-2:]] == [
        "before InsertFloatFIFO",
        "after InsertFloatFIFO",
    ]
    first = view.findings[0]
    assert first.column == first.shown_at == len(view.steps) - 1
    inner = tensor(view, -1, first.finding.tensor)
    assert Change("dtype", "int64", "float32", "error") in inner.changes
    assert inner.track == tensor(view, 0, "label").track


def test_an_activation_is_followed_from_its_quantiser_to_its_stream(good_build):
    view = view_build(good_build)
    assert tensor(view, -1, "MVAU_hls_1_out0").track == tensor(view, 0, "conv1_act_out").track
    (fed,) = (each for each in view.graphs[-1].tensors if each.role == "input")
    assert fed.track == tensor(view, 3, fed.name).track != tensor(view, 3, "image").track
    assert len(view.graphs) < len(view.steps)
    verdicts = {c.verdict for graph in view.graphs for t in graph.tensors for c in t.changes}
    assert "declared" in verdicts and not verdicts & {"error", "warning"}


def test_our_own_build_is_not_checked_again_and_no_weight_is_read(good_build, monkeypatch):
    sizes = []
    for method in ("read", "_chunks"):
        real = getattr(Constant, method)
        monkeypatch.setattr(Constant, method, lambda c, real=real: sizes.append(c.size) or real(c))
    monkeypatch.delattr("leeboard.report.sources.check_build")
    render_build(good_build)
    assert 0 < max(sizes) <= 1024


def test_the_hardware_figures_are_those_of_the_reports(good_build):
    hardware = view_build(good_build).hardware
    cycles = json.loads((good_build / "report/estimate_layer_cycles.json").read_text())
    sizing = json.loads((good_build / "report/fifo_sizing.json").read_text())
    assert {layer.name: layer.cycles for layer in hardware.layers} == cycles
    assert [(fifo.depth, fifo.reason) for fifo in hardware.fifos] == [(8, "given in the config")]
    assert hardware.chosen == (sizing["total_bits"], sizing["cycles_per_frame"])
    assert len(hardware.tradeoff) == len(sizing["tradeoff"])


def test_what_is_missing_or_damaged_is_named(good_build, tmp_path):
    root = shutil.copytree(good_build, tmp_path / "moved")
    (root / "intermediate_models/step_streamline.onnx").unlink()
    (root / "report/fifo_sizing.json").write_text('{"fifos": [')
    write_reports(root, estimate_layer_cycles={"a": "many"}, estimate_layer_resources={"a": [1]})
    view = view_build(root)
    assert "step_streamline" in view.gaps[0] and "fifo_sizing.json" in view.gaps[1]
    assert [(layer.cycles, layer.resources) for layer in view.hardware.layers] == [(None, {})]
    assert [(fifo.depth, fifo.width) for fifo in view.hardware.fifos] == [(8, 4)]


def test_a_newer_build_is_refused(tmp_path):
    (tmp_path / "manifest.json").write_text('{"format_version": 99}')
    with pytest.raises(LeeboardError, match="newer"):
        render_build(tmp_path)


def test_a_finn_build_has_its_layers_and_fifos(corpus):
    root = corpus / "finn/builds/tfc_w2a2"
    view = view_build(root)
    config = json.loads((root / "final_hw_config.json").read_text())
    depths = {name: entry["depth"] for name, entry in config.items() if "FIFO" in name}
    assert {fifo.name: fifo.depth for fifo in view.hardware.fifos} == depths
    assert max(layer.cycles for layer in view.hardware.layers) == 64
    assert not [f for f in view.findings if f.finding.severity == "error"]


def test_a_long_sample_is_thinned_and_keeps_its_worst_pair():
    pairs = tuple((float(n), float(n + 9 * (n == 1234))) for n in range(5000))
    html = render_trace([TensorError("a", "b", "n", "fault", pairs=pairs)], "a", "b")
    kept = page_data(html)["tensors"][0]["pairs"]
    assert len(kept) == 1000 and [1234, 1243] in kept


def test_the_command_writes_the_page_and_spares_other_files(tmp_path):
    def report(output):
        return CliRunner().invoke(cli, ["report", str(tmp_path), "-o", str(output)])

    assert "no checkpoints" in report(tmp_path / "r.html").exception.cause
    assert not (tmp_path / "r.html").exists()
    drifting(tmp_path)
    assert report(tmp_path / "r.html").exit_code == 0
    assert len(page_data((tmp_path / "r.html").read_text(encoding="utf-8"))["steps"]) == 4
    assert "not an HTML file" in report(tmp_path / "time_per_step.json").exception.cause
