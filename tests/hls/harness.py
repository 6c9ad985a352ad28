"""Writing a design's sources, and comparing their simulation with the ops' numpy semantics."""

import numpy as np

from leeboard.hardware.hls import layer_sources, simulate, top_sources
from leeboard.support.files import write_file
from tests.layers import design_of, evaluate, random_inputs, random_layer


def random_design(kinds, count, seed):
    rng = np.random.default_rng(seed)
    return design_of([random_layer(k, rng, f"{k}_{n}") for k in kinds for n in range(count)])


def write_sources(design, folder):
    for name, content in (layer_sources(design) | top_sources(design, 10.0, None)).items():
        write_file(folder / name, content)
    return folder


def assert_matches_numpy(design, folder, frames=3, **options):
    inputs = random_inputs(design, np.random.default_rng(0), frames)
    result = simulate(design, folder, inputs, **options)
    assert result.faults == []
    expected = evaluate(design, inputs)
    for link, actual in zip(design.outputs, result.outputs, strict=True):
        node = link.source.layer.op.node
        np.testing.assert_array_equal(actual, expected[link.tensor], str(node), strict=True)
    return result, expected
