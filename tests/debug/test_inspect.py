import json

import numpy as np

from tests.build.support import leeboard
from tests.debug.models import DIGITS, save


def inspected(path):
    return leeboard("inspect", path, "--format", "json").json


def test_subgraphs_and_dynamic_dims_are_counted(tmp_path):
    text = """g (float[N,4] x, bool flag) => (float[N,3] y) {
        p = MatMul(x, w)
        y = If(flag) <
            then_branch = yes () => (float[N,3] a) { a = Relu(p) },
            else_branch = no () => (float[N,3] c) { b = Neg(p)  c = Relu(b) }> }"""
    facts = inspected(save(tmp_path / "m.onnx", text, w=np.ones((4, 3))))
    assert facts["ops"] == {"Relu": 2, "MatMul": 1, "If": 1, "Neg": 1}
    assert [facts[key] for key in ("subgraphs", "parameters", "macs")] == [2, 12, 12]
    assert (facts["dynamic_dims"], facts["inputs"][0]["shape"]) == (["N"], ["N", 4])


def test_a_build_shows_its_split_and_the_cycles_of_its_reports(digits):
    facts = inspected(digits / "out")
    reported = json.loads((digits / "out/report/estimate_layer_cycles.json").read_text())
    cycles = {node["name"]: node["cycles"] for node in facts["nodes"]}
    assert reported.items() <= cycles.items()
    assert {node["place"] for node in facts["nodes"]} == {"host", "accelerator"}
    assert facts["macs"] == inspected(DIGITS / "model.onnx")["macs"] == 64 * 16 * (9 + 144) + 2560
    assert f"{max(reported.values()):,} (slowest)" in leeboard("inspect", digits / "out").out
