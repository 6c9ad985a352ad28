"""The soundness and stream rules on real transformations and real FINN builds."""

import json

import numpy as np

import leeboard
from leeboard.graph.bridges import freeze
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot

RULES = {
    "accumulator_too_narrow": "accumulator-too-narrow",
    "annotation_unsound": "annotation-unsound",
    "fifo_deadlock": "fifo-deadlock",
    "folding": "folding",
    "stream_width": "stream-datatype",
    "threshold_dtype": "threshold-type",
    "thresholds_misrounded": "thresholds-misrounded",
    "thresholds_unsorted": "thresholds-unsorted",
}
OURS = {*RULES.values(), "stream-width", "bipolar-padding", "container-too-narrow", "invalid-scale"}


def ours(*models, allow=()):
    findings = leeboard.check(*models, allow=allow)
    return [each for each in findings if each.rule in OURS and each.severity != "note"]


def pairs(corpus, label):
    for folder in sorted((corpus / "pairs" / label).iterdir()):
        case = json.loads((folder / "case.json").read_text())
        if label == "clean" or case["kind"] in RULES:
            yield case, ours(folder / "before.onnx", folder / "after.onnx", allow=case["allow"])


def test_faulty_pairs_are_caught_without_execution(corpus):
    results = list(pairs(corpus, "faulty"))
    assert len(results) >= 12
    for case, found in results:
        assert [(each.rule, each.tensor) for each in found] == [
            (RULES[case["kind"]], case["tensor"])
        ]


def test_clean_pairs_are_not_flagged(corpus):
    results = [found for _, found in pairs(corpus, "clean")]
    assert results
    assert not any(results)


def test_finn_builds_have_one_warning(corpus):
    finn = corpus / "finn"
    paths = [*finn.glob("builds/*/intermediate_models/*.onnx"), *finn.glob("older_op_names/*.onnx")]
    found = {(path.parts[-3], each.rule, each.severity) for path in paths for each in ours(path)}
    assert found == {("tfc_w1a1", "accumulator-too-narrow", "warning")}


def test_that_warning_is_true(corpus):
    """An input equal to a column of the weights matches more often than FINN's type can count."""
    from qonnx.core.datatype import DataType
    from qonnx.custom_op.general.xnorpopcount import xnorpopcountmatmul

    folder = corpus / "finn" / "builds" / "tfc_w1a1" / "intermediate_models"
    graph = freeze(folder / "step_hw_codegen.onnx").graph
    unit = next(node for node in graph.nodes if node.op_type == "MVAU_hls")
    weights = graph.constants[unit.inputs[1]].array
    counts = xnorpopcountmatmul(weights.T, weights)
    assert np.max(counts) > DataType[unit.attrs["accDataType"]].max()


def test_finn_partitions_match_their_parents(corpus):
    folders = list(corpus.glob("finn/builds/*/intermediate_models"))
    assert folders
    for folder in folders:
        names = "dataflow_parent.onnx", "step_create_dataflow_partition.onnx"
        assert check_partition(*(Snapshot(freeze(folder / name)) for name in names)) == []
