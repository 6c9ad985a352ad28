"""`step_set_fifo_depths`, through the command line."""

import json

import pytest
from click.testing import CliRunner

import leeboard
from leeboard.cli.main import cli
from leeboard.graph.bridges import freeze
from leeboard.graph.io import save_proto
from leeboard.graph.to_proto import model_proto
from leeboard.hardware.design import read_design
from leeboard.hardware.sizing import CERTIFICATE_KEY
from leeboard.ops.finn.plumbing import Fifo
from tests.fifo.networks import random_network, residual

CHECKPOINT = "intermediate_models/step_set_fifo_depths.onnx"


@pytest.fixture
def build(tmp_path):
    def run(model, status=0, steps=1, **settings):
        save_proto(model_proto(model), tmp_path / "model.onnx")
        config = {"steps": ["step_set_fifo_depths"] * steps, "verify": "none", **settings}
        (tmp_path / "config.json").write_text(json.dumps(config))
        arguments = [tmp_path / "model.onnx", "-o", tmp_path / "out", "--format", "json"]
        arguments += ["--config", tmp_path / "config.json"]
        result = CliRunner().invoke(cli, ["build", *map(str, arguments)], standalone_mode=False)
        assert (result.exception, result.return_value or 0) == (None, status), result.output
        findings = json.loads(result.stdout)["findings"]
        report = json.loads((tmp_path / "out/report/fifo_sizing.json").read_text())
        return report, [finding for finding in findings if finding["rule"].startswith("fifo")]

    return run


@pytest.mark.parametrize("seed", [2, 5, 6, 10])
def test_the_report_describes_the_model_that_is_saved(build, tmp_path, seed):
    report, findings = build(random_network(seed))
    model = freeze(tmp_path / "out" / CHECKPOINT)
    layers = read_design(model).layers
    built = {
        layer.name: (layer.op.depth, layer.op.in_streams[0].width)
        for layer in layers
        if isinstance(layer.op, Fifo)
    }
    assert {f["name"]: (f["depth"], f["width_bits"]) for f in report["fifos"]} == built != {}
    assert report["total_bits"] == sum(depth * width for depth, width in built.values())
    assert report["cycles_per_frame"] == max(layer.op.cycles for layer in layers)
    assert {link["name"] for link in report["links"] if link["depth"]} == built.keys()
    for fifo in report["fifos"]:
        reason = fifo["one_slot_less"]
        assert (
            reason["deadlock"] or reason["cycles_per_frame_at_least"] > report["cycles_per_frame"]
        )
    assert report["line_buffer_bits"] > 0
    assert CERTIFICATE_KEY in model.metadata
    assert not findings
    assert not [finding for finding in leeboard.check(model) if finding.rule.startswith("fifo")]


def test_sizing_again_gives_the_same_bytes(build, tmp_path):
    once, _ = build(random_network(6))
    first = freeze(tmp_path / "out" / CHECKPOINT).metadata
    twice, _ = build(random_network(6), steps=2)
    assert once == twice
    assert first == freeze(tmp_path / "out" / CHECKPOINT.replace(".onnx", "_2.onnx")).metadata


def test_given_depths_are_kept_and_judged(build):
    free, _ = build(residual())
    name, depth = max(((f["name"], f["depth"]) for f in free["fifos"]), key=lambda f: f[1])

    report, (finding,) = build(residual(), fifo_depths={name: depth - 1})
    assert (finding["rule"], finding["severity"], finding["node"]) == (
        "fifo-depth",
        "warning",
        name,
    )
    loss = 100 * (1 - free["cycles_per_frame"] / report["cycles_per_frame"])
    assert f"costs {loss:.3g}% of the frame rate" in finding["message"]
    assert finding["message"].endswith(f"this FIFO needs {depth}")

    report, (finding,) = build(residual(), status=1, fifo_depths={name: 1})
    assert (finding["rule"], report["deadlock"]) == ("fifo-deadlock", True)
    assert finding["message"].endswith(f"deadlocks the design; this FIFO needs {depth}")

    wire = free["links"][0]
    report, findings = build(residual(), fifo_depths={wire["name"]: 7})
    assert report["total_bits"] == free["total_bits"] + 7 * wire["width_bits"]
    assert (report["minimal"], report["fifos"][0]["given"], findings) == (False, True, [])


def test_a_point_of_the_curve_can_be_built(build):
    point = build(residual(), fifo_tradeoff=True)[0]["tradeoff"][-1]
    report, findings = build(residual(), fifo_target_fps=1e8 / point["cycles_per_frame"])
    assert report["cycles_per_frame"] == point["cycles_per_frame"] > report["best_cycles_per_frame"]
    assert {fifo["name"]: fifo["depth"] for fifo in report["fifos"]} == point["depths"]
    assert not findings


def test_settings_that_cannot_be_met_are_reported(build):
    _, findings = build(residual(), fifo_target_fps=1e8, auto_fifo_depths=False)
    assert sorted(finding["severity"] for finding in findings) == ["note", "warning"]
