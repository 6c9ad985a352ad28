"""However a graph is damaged, the checker answers with findings and never raises."""

import random

import onnx
import pytest

from leeboard import LeeboardError, check


def damage(graph, rng):
    node = rng.choice(graph.node)
    names = ["", "gone", *(name for each in graph.node for name in (*each.input, *each.output))]
    declared = rng.choice([*graph.input, *graph.output, *graph.value_info]).type.tensor_type

    def drop(items):
        if items:
            del items[rng.randrange(len(items))]

    def rewire(slots):
        if slots:
            slots[rng.randrange(len(slots))] = rng.choice(names)

    def garble_attribute():
        for attr in rng.sample(list(node.attribute), min(len(node.attribute), 1)):
            value = rng.choice([-1, 0, 7, 2.5, "x", [0], [3, -2, 1]])
            attr.CopyFrom(onnx.helper.make_attribute(attr.name, value))

    def resize():
        for dim in rng.sample(list(declared.shape.dim), min(len(declared.shape.dim), 1)):
            dim.dim_value = rng.choice([-1, 0, 3, 2**40])

    rng.choice(
        [
            lambda: drop(rng.choice([node.input, node.output, node.attribute, declared.shape.dim])),
            lambda: drop(rng.choice([graph.initializer, graph.value_info, node.input])),
            lambda: rewire(rng.choice([node.input, node.output])),
            lambda: setattr(declared, "elem_type", rng.choice([0, 2, 7, 8, 9, 10, 16])),
            lambda: setattr(
                node, "op_type", rng.choice(["If", "Identity", "Cast", "TopK", "Quant"])
            ),
            lambda: declared.ClearField("shape"),
            garble_attribute,
            resize,
        ]
    )()


def survive(corpus, seeds):
    paths = sorted(path for path in corpus.glob("pairs/*/*/*.onnx") if path.stat().st_size < 9000)
    answered = 0
    for seed in seeds:
        rng = random.Random(seed)
        path = rng.choice(paths)
        whole, damaged = onnx.load(path), onnx.load(path)
        for _ in range(rng.randint(1, 2)):
            damage(damaged.graph, rng)
        try:
            models = rng.choice(
                [(whole, damaged), (damaged, whole), (damaged, damaged), (damaged,)]
            )
            answered += bool(check(*models, execute=seed % 4 == 0))
        except LeeboardError as error:
            pytest.fail(f"seed {seed} was refused: {error}")
    assert answered > len(seeds) / 3


def test_damaged_graphs(corpus):
    survive(corpus, range(200))


@pytest.mark.slow
def test_many_damaged_graphs(corpus):
    survive(corpus, range(200, 1200))
