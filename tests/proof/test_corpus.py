"""The corpus's models and FINN's builds are proved, and edits of them are judged rightly."""

import tarfile

import pytest

import leeboard
from benchmarks import proof_edits
from tests.build import support

SMALL = ("tfc_w1a1", "kws_w3a3", "unsw_w2a2", "jet_tagging", "resnet8_w4a4")
LARGE = ("tfc_w1a2", "tfc_w2a2", "cnv_w1a1", "cnv_w2a2", "mobilenet_v1_w4a4")


def slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", [*SMALL, *slow(*LARGE)])
def test_a_model_is_proved_from_its_source_to_its_final_graph(name, corpus, tmp_path):
    source = corpus / "models" / f"{name}.onnx"
    assert leeboard.build(source, tmp_path).proof["verdict"] == "proved"
    final = tmp_path / "intermediate_models" / "step_create_stitched_ip.onnx"
    assert leeboard.prove(source, final).verdict == "proved"


@pytest.mark.parametrize(
    "name", ["tfc_w1a1", "tfc_w2a2", "unsw", *slow("cnv_w2a2", "mobilenet_v1")]
)
def test_each_step_of_a_finn_build_is_proved(name, corpus, tmp_path):
    folder = corpus / "finn" / "builds" / name
    if not folder.is_dir():
        with tarfile.open(f"{folder}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
        folder = tmp_path / name
    outcome = support.leeboard("check", folder, "--prove", "--format", "json")
    verdicts = {step["proof"]["verdict"] for step in outcome.json["steps"][1:]}
    assert (outcome.status, verdicts, outcome.json["proof"]["verdict"]) == (0, {"proved"}, "proved")


def test_the_weight_that_samples_missed(corpus):
    folder = corpus / "cases" / "check_misses_weight"
    (finding,) = leeboard.check(folder / "before.onnx", folder / "after.onnx")
    assert finding.rule == "not-equivalent"


def total(counts, *outcomes):
    return sum(count for (_, outcome), count in counts.items() if outcome in outcomes)


@pytest.mark.parametrize(
    ("names", "slips"), [(SMALL[:2], 16), pytest.param(SMALL, 100, marks=pytest.mark.slow)]
)
def test_edits_are_judged_rightly(names, slips, corpus, tmp_path):
    graphs = {n: proof_edits.stages(corpus / "models" / f"{n}.onnx", tmp_path / n) for n in names}
    counts = proof_edits.judge_slips(graphs, slips)
    assert total(counts, "wrongly proved", "false witness") == 0
    assert total(counts, "refuted") >= 0.95 * total(
        counts, "refuted", "refuted elsewhere", "unknown"
    )
    assert total(proof_edits.judge_rewrites(graphs, slips // 2), "unknown", "refuted") == 0
