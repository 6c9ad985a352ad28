import shlex
import sys
import tarfile

import numpy as np
import onnx
import onnxruntime
import pytest

from leeboard import LeeboardError, check
from leeboard.invariants.examples import parse_model
from tests.conftest import ROOT
from tests.lint.scratch import CHAIN, FLOAT_FIFO, document, run

pytestmark = pytest.mark.needs("git")
FAULTY_FIFO = "examples.founding_bug.faulty_fifo:InsertFloatFIFO"

CLASSIFIER = """
    # x: INT4
    # m: INT16
    g (float[1,6] x) => (float[1,12] y)
    <float[6,12] w = {WEIGHTS}, float[1,6] r, float[1,12] m, float[1,12] s>
    { r = Relu(x) m = MatMul(r, w) s = Softmax(m) y = Neg(s) }""".replace(
    "WEIGHTS", ", ".join("123456" * 12)
)


def reduce(repo, model, *arguments):
    if isinstance(model, str):
        onnx.save(parse_model(model), repo.root / "model.onnx")
        model = "model.onnx"
    status, report = document("reduce", model, *arguments, "-o", "small.onnx")
    assert status == 0 and report["minimal"]
    return onnx.load("small.onnx"), report


def ops(model):
    return [node.op_type for node in model.graph.node]


def shape(info):
    return [dim.dim_value for dim in info.type.tensor_type.shape.dim]


@pytest.mark.parametrize("spec", [FAULTY_FIFO, "users_fifo:insert_fifo"])
def test_mobilenet_shrinks_to_its_label_select(repo, corpus, spec):
    sys.path.append(str(ROOT))
    repo.write({"users_fifo.py": FLOAT_FIFO})
    with tarfile.open(corpus / "finn/labelselect/mobilenet_v1.tar.xz") as archive:
        member = next(m for m in archive if m.name.endswith("buggy/step_hw_codegen.onnx"))
        (repo.root / "big.onnx").write_bytes(archive.extractfile(member).read())
    small, report = reduce(repo, repo.root / "big.onnx", "--pass", spec)
    assert ops(small) == ["LabelSelect_hls"] and shape(small.graph.input[0]) == [1, 1, 1, 1]
    assert report["findings"][0]["rule"] == "dtype-drift"
    annotated = {entry.tensor_name for entry in small.graph.quantization_annotation}
    assert annotated == {small.graph.input[0].name, small.graph.output[0].name}


def test_the_edits_that_make_the_failure_vanish_are_told(repo):
    source = """
        def picky(model):
            declared = [*model.graph.input, *model.graph.value_info]
            shapes = {info.name: info.type.tensor_type.shape for info in declared}
            for node in model.graph.node:
                if node.op_type == "Softmax":
                    [0, 1, 2, 3, 4, 5][shapes[node.input[0]].dim[-1].dim_value]
            return model
    """
    repo.write({"picky_pass.py": source})
    small, report = reduce(repo, CLASSIFIER, "--pass", "picky_pass:picky")
    assert ops(small) == ["Softmax"] and shape(small.graph.input[0]) == [1, 6]
    assert report["vanishes"] == [
        "passes with 5 in place of 6 (axis 1 of m)",
        "passes without Softmax",
    ]


def test_a_value_fault_keeps_the_constant_that_shows_it(repo):
    source = """
        def drop_mul(model):
            for node in model.graph.node:
                if node.op_type == "Mul" and node.input[1] == "k":
                    node.op_type = "Identity"
                    del node.input[1]
            return model
    """
    repo.write({"dropping_pass.py": source})
    text = """g (float[3] x) => (float[3] y) <float[3] k = {2, 3, 4}, float[3] a, float[3] b>
        { a = Neg(x) b = Mul(a, k) y = Abs(b) }"""
    small, report = reduce(repo, text, "--pass", "dropping_pass:drop_mul")
    assert ops(small) == ["Mul"] and report["findings"][0]["rule"] == "value-change"
    session = onnxruntime.InferenceSession(small.SerializeToString())
    assert session.run(None, {"a": np.ones(1, np.float32)})[0].tolist() == [0]


def test_a_target_keeps_the_node_that_it_refuses(repo):
    limit = '[[limit]]\nops = ["Softmax"]\nmax_dim = 8\notherwise = "refuse"\n'
    header = 'format_version = 1\nname = "t"\nops = ["Relu", "MatMul", "Softmax", "Neg"]\n'
    repo.write({"t.toml": header + limit})
    small, report = reduce(repo, CLASSIFIER, "--target", "t.toml")
    assert ops(small) == ["Softmax"] and shape(small.graph.input[0]) == [1, 9]
    assert "passes with 8 in place of 9 (axis 1 of m)" in report["vanishes"]


def test_a_command_must_keep_failing_in_the_same_way(repo):
    script = """
        grep -q Softmax "$1" && grep -q MatMul "$1" && echo "cannot fuse at $$" >&2 && exit 3
        grep -q Relu "$1" && echo "another fault" >&2 && exit 3
        exit 0
    """
    repo.write({"a tool.sh": script})
    small, report = reduce(repo, CLASSIFIER, "--command", f"sh {shlex.quote('a tool.sh')} {{}}")
    assert ops(small) == ["MatMul", "Softmax"] and "cannot fuse" in report["failure"]
    assert onnx.numpy_helper.to_array(small.graph.initializer[0]).tolist() == [[1]]
    onnx.checker.check_model(small, full_check=True)
    assert [finding for finding in check(small, small) if finding.severity == "error"] == []
    for command in ("grep -c Neg", """sh -c "grep -c Neg '{}'" """):
        small, _ = reduce(repo, CLASSIFIER, "--command", command, "--match", "^[1-9]")
        assert ops(small) == ["Neg"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--command", "true"], "nothing to reduce"),
        (["--pass", "FoldConstants"], "nothing to reduce"),
        (["--command", "no-such-program {}"], "cannot be run"),
        ([], "exactly one failure"),
        (["--command", "false", "--target", "dataflow"], "exactly one failure"),
        (["--command", "false", "-o", "model.onnx"], "the model itself"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(repo, arguments, said):
    onnx.save(parse_model(CHAIN), "model.onnx")
    before = repo.state()
    with pytest.raises(LeeboardError, match=said):
        run("reduce", "model.onnx", "-o", "small.onnx", *arguments)
    assert repo.state() == before
