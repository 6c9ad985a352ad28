"""Labels and expected outputs, however they were saved, are read or named."""

import numpy as np
import pytest

from leeboard import LeeboardError
from leeboard.build_steps.verify.labels import count_right, expected_rows
from tests.build.support import DIGITS, build, built
from tests.build.test_bad_input import perceptron

TRUE = np.array([2, 0, 1, 1])
GUESSES = np.array([2, 0, 1, 0])
OUTPUTS = [
    (GUESSES[:, None], 3),
    (np.eye(3)[GUESSES], None),
    (np.eye(3, dtype="i4")[GUESSES], None),
]


@pytest.mark.parametrize(("rows", "classes"), OUTPUTS)
@pytest.mark.parametrize(
    "labels",
    [
        *(TRUE.astype(kind) for kind in ("u1", "f4", "U", "S")),
        TRUE[:, None],
        TRUE[None],
        np.eye(3, dtype=bool)[TRUE],
        np.eye(3)[TRUE][:, None],
        np.eye(3)[TRUE] * 2 - 1,
        np.eye(3)[TRUE] * 0.7 + 0.1,
    ],
)
def test_forms_that_are_read(labels, rows, classes):
    assert count_right(labels, {"y": rows}, classes) == 3


@pytest.mark.parametrize(("rows", "classes"), OUTPUTS)
@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.array(["cat", "dog", "cat", "cat"]), "names, such as 'cat'"),
        (TRUE[:3], "there are 4 samples"),
        (np.tile(TRUE, 3), "there are 4 samples"),
        (TRUE + 1, "3 is not a class index from 0 to 2"),
        (TRUE / 2, "0.5 is not a class index"),
        (np.ones((4, 3)), "not one-hot"),
        (np.eye(5)[TRUE], "not one-hot rows of 3"),
        (np.empty(0, object), "Python objects"),
    ],
)
def test_forms_that_are_named(labels, cause, rows, classes):
    with pytest.raises(LeeboardError, match=cause):
        count_right(labels, {"y": rows}, classes)


def test_one_binary_output():
    signs = np.array([[1.0], [-1.0], [-1.0]])
    assert count_right(np.array([1, 0, 1]), {"y": signs}, None) == 2
    assert count_right(np.array([1, -1, 1]), {"y": np.maximum(signs, 0)}, None) == 2
    with pytest.raises(LeeboardError, match="names no class"):
        count_right(np.array([1, 0, 1]), {"y": signs * 0.3}, None)


def test_a_build_scores_or_warns_and_ignores_other_arrays(tmp_path):
    stored = np.load("examples/digits/samples.npz")
    x, labels, objects = stored["x"][:6], stored["labels"][:6], np.array([{}, None])
    samples = {"images": x, "labels": labels.astype(str), "names": objects}
    assert built(DIGITS, tmp_path, samples=samples).json["accuracy"] == 1
    outcome = build(DIGITS, tmp_path, samples={"x": x, "labels": labels + 10})
    (warning,) = outcome.findings("warning")
    assert (outcome.json["accuracy"], "from 0 to 9" in warning["message"]) == (None, True)
    assert "'x' in" in build(DIGITS, tmp_path, samples={"x": objects, "labels": labels}).err


def test_an_expected_label_gets_a_hint_that_works(tmp_path):
    (tmp_path / "model.onnx").write_bytes(perceptron()[1].SerializeToString())
    np.save(tmp_path / "input.npy", np.zeros((1, 4)))
    np.save(tmp_path / "expected_output.npy", [0])
    assert "pass --topk 1" in build(tmp_path, tmp_path).json["fix"]
    assert "initial_python" in build(tmp_path, tmp_path, "--topk", 1).out


@pytest.mark.parametrize(
    ("wanted", "actual", "remedy"),
    [
        (np.array([[1.0, 3.0]]), np.zeros((1, 4)), "pass --topk 2"),
        (np.array([0.25]), np.zeros((1, 4)), "save one row"),
        (np.zeros((1, 4)), np.zeros((1, 1), np.int64), "without --topk"),
    ],
)
def test_other_expected_outputs_of_the_wrong_size(wanted, actual, remedy):
    with pytest.raises(LeeboardError) as caught:
        expected_rows(wanted, actual, "y", None)
    assert remedy in caught.value.remedy
    assert ("topk" in caught.value.remedy) == ("topk" in remedy)
