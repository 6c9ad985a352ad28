import json

import numpy as np
import onnx
import pytest

from tests.build.support import leeboard
from tests.debug.models import save, trace, verdicts

X = np.random.default_rng(1).uniform(-2, 2, (2, 1, 3, 4, 5)).astype("float32")
MAPPING = """format_version = 1
[tensors.r]
file = "layer0.bin"
dtype = "int8"
layout = "NHWC"
scale = 0.05
zero_point = -10
"""


@pytest.fixture
def sides(tmp_path):
    text = "g (float[1,3,4,5] x) => (float[1,3,4,5] y) { r = Relu(x)  y = Mul(r, k) }"
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "dumps").mkdir()
    return save(tmp_path / "m.onnx", text, k=3), tmp_path / "dumps", "--inputs", tmp_path / "x.npy"


def test_dumps_have_safe_names_and_are_read_back(sides):
    path, dumps, *inputs = sides
    model = onnx.load(path)
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "../Y"
    onnx.save(model, path)
    assert leeboard("trace", path, "--dump", dumps, *inputs).status == 0
    files = json.loads((dumps / "mapping.json").read_text())["tensors"]
    assert {p.name for p in dumps.glob("*.npy")} == {"x.npy", "_._Y.npy", "y.npy"}
    np.testing.assert_array_equal(np.load(dumps / files["../Y"]["file"]), X.clip(0))
    assert verdicts(trace(*sides)) == {"../Y": "equal", "y": "equal"}


def test_a_dump_never_replaces_the_samples(sides, tmp_path):
    assert leeboard("trace", sides[0], "--dump", tmp_path, *sides[2:]).status == 2
    assert not (tmp_path / "y.npy").exists()


def test_npy_files_are_matched_by_name_in_any_layout(sides):
    np.save(sides[1] / "r.npy", np.moveaxis(X.clip(0)[:, 0], 1, -1))
    np.save(sides[1] / "y.npy", X.clip(0) * 3.5)
    np.save(sides[1] / "other.npy", X)
    found = trace(*sides)
    assert verdicts(found) == {"r": "equal", "y": "fault"}
    assert found["notes"] == ["these files match no tensor: other.npy"]


@pytest.mark.parametrize(("error", "verdict"), [(0, "close"), (2, "fault")])
def test_raw_integers_may_be_half_a_step_off(sides, tmp_path, error, verdict):
    stored = np.rint(np.moveaxis(X.clip(0), 2, -1) / 0.05 - 10).astype("int8")
    stored.flat[7] += error
    (sides[1] / "layer0.bin").write_bytes(stored.tobytes())
    (tmp_path / "map.toml").write_text(MAPPING)
    assert verdicts(trace(*sides, "--mapping", tmp_path / "map.toml")) == {"r": verdict}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "upgrade Leeboard"),
        ("tensors.r", "tensors.relu", "no tensor 'relu'"),
        ("scale", "scael", "did you mean 'scale'"),
        ("0.05", "nan", "is no scale"),
        ("0.05", "0", "a number other than 0"),
        ('"int8"', '"text"', "map.toml:4"),
        ('"int8"', '"int16"', "holds 60 values"),
        ("layer0", "layer1", "layer1.bin"),
    ],
)
def test_a_bad_mapping_is_refused(sides, tmp_path, old, new, message):
    (sides[1] / "layer0.bin").write_bytes(bytes(X.size))
    (tmp_path / "map.toml").write_text(MAPPING.replace(old, new))
    outcome = leeboard("trace", *sides, "--mapping", tmp_path / "map.toml")
    assert (outcome.status, message in outcome.err) == (2, True), outcome
