"""On networks small enough to enumerate, the verdict is that of qonnx's executor on every input."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from qonnx.core.datatype import DataType

from benchmarks.edits import SLIPS, Editable, sign_into_weights
from benchmarks.proof_edits import shows_in_qonnx
from leeboard import prove
from leeboard.invariants.proof import network
from leeboard.passes import PassManager, streamline, tidy
from tests.build.networks import Net, qonnx_outputs

INPUTS = {
    "BINARY": (1, 1, 3, 3),
    "BIPOLAR": (1, 2, 2, 2),
    "TERNARY": (1, 1, 2, 3),
    "INT2": (1, 1, 2, 2),
}


def small(seed):
    """A network whose arithmetic is exact, so that it has no ties, and all its inputs."""
    net = Net(seed)
    datatype = net.pick(*INPUTS)
    x = net.layer(net.input(INPUTS[datatype], datatype), net.pick(2, 3), same=True)
    for _ in range(net.pick(0, 1, 2)):
        step = net.pick(net.max_pool, net.layer, net.upsample, None)
        x = (
            step(x)
            if step
            else net.activation(net.op("Add", x, net.layer(x, net.shapes[x][1], True)))
        )
    x = net.dense(net.flatten(x), 3)
    x = net.pick(lambda x: x, net.activation, lambda x: net.top_k(x, 1))(x)
    kind = DataType[datatype]
    values = [each for each in range(int(kind.min()), int(kind.max()) + 1) if kind.allowed(each)]
    inputs = np.float32(list(product(values, repeat=int(np.prod(INPUTS[datatype])))))
    return Editable(net.model(x), 0).model, inputs.reshape(-1, *INPUTS[datatype][1:])


def on_every_input(model, inputs):
    """In one batch."""
    graph = Editable(model, 0)
    declared = graph.model.graph
    for entry in (*declared.input, *declared.value_info, *declared.output):
        if not graph.is_constant(entry.name):
            entry.type.tensor_type.shape.dim[0].dim_value = len(inputs)
    return qonnx_outputs(graph.model, {declared.input[0].name: inputs[None]})[0]


def streamlined(model):
    passes = PassManager(model, check=False)
    passes.run(*tidy.PIPELINE, *streamline.PIPELINE)
    return passes.to_proto()


def judge(seeds, monkeypatch):
    counts = Counter()
    edits = [
        each
        for each in (*SLIPS, sign_into_weights)
        if each.__name__ not in ("stride", "scale", "bias")
    ]
    for seed in seeds:
        source, inputs = small(seed)
        wanted, integer = on_every_input(source, inputs), streamlined(source)
        assert prove(source, integer).verdict == "proved", seed
        for turn in range(4):
            graph = Editable(source, [seed, turn])
            if graph.pick(edits)(graph) is None:
                continue
            is_equal = np.array_equal(wanted, on_every_input(graph.model, inputs))
            earlier = (source, integer)[turn % 2]
            proof = prove(earlier, graph.model)
            assert proof.verdict == ("proved" if is_equal else "refuted"), (seed, turn, proof)
            if not is_equal:
                feed = {name: each[None] for name, each in proof.inputs.items()}
                outputs = [qonnx_outputs(each, feed)[0] for each in (source, graph.model)]
                assert not np.array_equal(*outputs), (seed, turn)
            if proof.layer and earlier is source:
                assert shows_in_qonnx(proof.witness_files()), (seed, turn)
            with monkeypatch.context() as patch:
                patch.setattr(network, "_MOST_ENUMERATED", 0)
                by_layers = prove(earlier, graph.model)
            assert is_equal or by_layers.verdict != "proved", (seed, turn)
            counts[is_equal, by_layers.verdict] += 1
    print(dict(counts))
    assert counts[True, "proved"] and counts[False, "refuted"] > 10 * counts[False, "unknown"]


def test_a_few(monkeypatch):
    judge(range(10), monkeypatch)


def test_a_dead_layer_that_wakes_and_outputs_that_change_places(monkeypatch):
    judge([1051, 1113, 1152], monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(1000, 1200, 50))
def test_many(first, monkeypatch):
    judge(range(first, first + 50), monkeypatch)
