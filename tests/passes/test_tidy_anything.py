"""`tidy` on graphs that nobody made for it: no crash, no finding, and the same outputs."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest

from leeboard.passes import PassManager, tidy
from tests.passes.graphs import assert_same_outputs, in_onnxruntime, parse


def assert_tidy_keeps(model, feed):
    """True if onnxruntime could run the model, so that the outputs were compared."""
    manager = PassManager(model, fail_on="warning")
    manager.run(*tidy.PIPELINE)
    try:
        expected = in_onnxruntime(model, feed)
    except Exception:
        return False
    assert_same_outputs(expected, in_onnxruntime(manager.to_proto(), feed))
    return True


def node_cases():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def is_random(model):
    return any(word in str(model.graph) for word in ('"Random', '"Bernoulli', '"Dropout'))


@pytest.mark.slow
def test_onnxs_node_cases():
    cases, failures, compared = node_cases(), [], 0
    for case in cases:
        names = [entry.name for entry in case.model.graph.input]
        feed = {} if is_random(case.model) else dict(zip(names, case.data_sets[0][0]))
        feed = {name: np.asarray(v) if np.isscalar(v) else v for name, v in feed.items()}
        try:
            compared += assert_tidy_keeps(case.model, feed)
        except Exception as error:
            failures.append(f"{case.name}: {type(error).__name__}: {str(error)[:300]}")
    print(f"{len(cases)} cases, {compared} compared in onnxruntime")
    assert not failures, "\n".join(failures)
    assert compared > len(cases) / 3


@pytest.mark.parametrize("name", ["inception_v1", "shufflenet", "squeezenet"])
def test_light_models(name):
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    stored = {tensor.name for tensor in model.graph.initializer}
    (image,) = [entry.name for entry in model.graph.input if entry.name not in stored]
    pixels = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
    assert assert_tidy_keeps(model, {image: pixels})


def test_a_detection_tail():
    model = parse("""g (float[1,6,H,W] x) => (int64[?,3] picked, float[?,1,4] rows)
        <float[4] twice = {1,1,2,2}, int64[3] flat = {1,6,-1}, int64[2] parts = {4,2},
         int64[1] most = {5}, float[1] overlap = {0.5}, int64 zero = {0}, int64 two = {2},
         bool start = {1}> {
        big = Resize<mode="nearest">(x, , twice)
        cells = Reshape(big, flat)
        corners, logits = Split<axis=1>(cells, parts)
        boxes = Transpose<perm=[0,2,1]>(corners)
        scores = Sigmoid(logits)
        doubled = Add(most, most)
        picked = NonMaxSuppression(boxes, scores, doubled, overlap)
        size = Shape(picked)
        count = Gather(size, zero)
        kept = Identity(boxes)
        rows = Loop(count, start) <body = each (int64 i, bool go) => (bool again, float[1,4] row) {
            again = Identity(go)
            entry = Gather(picked, i)
            index = Gather(entry, two)
            row = Gather<axis=1>(kept, index)
        }> }""")
    assert assert_tidy_keeps(
        model, {"x": np.random.default_rng(0).random((1, 6, 3, 5), np.float32)}
    )


TOKENS = np.arange(100, 107).reshape(1, 7)
SENTENCE = {"input_ids": TOKENS, "attention_mask": TOKENS * 0 + 1, "token_type_ids": TOKENS * 0}
# With both noise scales at zero, the voice is deterministic.
PHONEMES = {"input": TOKENS - 80, "input_lengths": np.array([7]), "scales": np.float32([0, 1, 0])}
MINILM = ["model", "model_quantized"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repository", "file", "feed"),
    [
        *(("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx", SENTENCE) for name in MINILM),
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", PHONEMES),
    ],
    ids=[*MINILM, "piper"],
)
def test_published_models(repository, file, feed):
    from huggingface_hub import hf_hub_download

    assert assert_tidy_keeps(onnx.load(hf_hub_download(repository, file)), feed)
