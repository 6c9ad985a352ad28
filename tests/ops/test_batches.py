"""Frames that go through a design together give what they give one at a time."""

import numpy as np
import pytest

from leeboard.hardware import evaluation
from tests.layers import KINDS, design_of, evaluate, random_inputs, random_layer


@pytest.mark.parametrize("elements_at_once", [1, 500, 10**9])
@pytest.mark.parametrize("kind", KINDS)
def test_any_number_of_frames_at_once(kind, elements_at_once, monkeypatch):
    monkeypatch.setattr(evaluation, "_ELEMENTS_AT_ONCE", elements_at_once)
    rng = np.random.default_rng(KINDS.index(kind))
    design = design_of([random_layer(kind, rng, f"{kind}_{n}") for n in range(12)])
    inputs = random_inputs(design, rng, frames=5)
    streams = [array.astype(np.float64) for array in inputs]
    together = evaluation.evaluate(design, streams, design.links)
    for tensor, expected in evaluate(design, inputs).items():
        np.testing.assert_array_equal(together[tensor], expected, tensor)
