"""The networks that the search makes, and its edits of them."""

import os
import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qonnx.custom_op.registry import getCustomOp

from leeboard import check
from leeboard.diagnostics.finding import at_least
from leeboard.graph import annotations
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.to_proto import model_proto
from leeboard.ops.registry import HARDWARE_DOMAIN, QONNX_DOMAIN
from leeboard.search.generate.assemble import build
from leeboard.search.generate.catalog import known_makers, known_variations, networks_of
from leeboard.search.generate.draft import edited
from leeboard.search.generate.layouts import true_layouts
from leeboard.search.generate.makers.structure import TWIN
from leeboard.search.generate.space import Edit, Recipe, Space, Step
from leeboard.search.generate.tensor import Tensor, derive_datatype
from leeboard.search.generate.vocabulary import InstalledVocabulary
from leeboard.search.saving import model_from_text
from leeboard.search.steer.sites import changed_nodes, sites_of
from tests.testing.test_strategies import run_in_onnxruntime

FLOW = Space(is_flow=True)
PLAIN = frozenset({"datatypes", "layouts", "broadcasting"})


def networks(space, each=1):
    """Graphs of every network, from seeded choices."""
    rng = random.Random(0)
    for run in networks_of([*known_makers().values(), TWIN]):
        recipes = (
            Recipe(
                tuple(Step(m, rng.randbytes(64)) for m in run), "float32", PLAIN, rng.randbytes(64)
            )
            for _ in range(150)
        )
        whole = (built.model for r in recipes if (built := build(space, r)) and all(built.used))
        found = [model for model, _ in zip(whole, range(each))]
        assert found, [maker.name for maker in run]
        yield from found


def test_every_network_is_made_and_has_no_flaw():
    for model in networks(FLOW):
        assert at_least(check(model, execute=True), "warning") == []


@pytest.mark.slow
def test_every_variation_fits_some_network_and_leaves_it_sound():
    rng, models = random.Random(0), list(networks(FLOW, each=6))
    sites = [(model, node.outputs[0]) for model in models for node in model.graph.nodes]
    unfit = set()
    for variation in known_variations():
        rng.shuffle(sites)
        made = (edited(FLOW, m, Edit(variation, site, rng.randbytes(16))) for m, site in sites)
        results = [model for model, _ in zip(filter(None, made), range(3))]
        unfit |= set() if results else {variation.name}
        for model in results:
            flaws = {f.rule for f in at_least(check(model, execute=True), "error")}
            assert flaws <= {"stream-width"}, variation.name
            if not any(node.domain for node in model.graph.nodes):
                run_in_onnxruntime(model_proto(model))
    assert unfit <= {
        "other keepdims",
        "other count_include_pad",
        "other transA",
        "other_widths",
        "other_fill",
        "other_choice",
    }


def test_a_bipolar_quantiser_may_have_inputs_that_qonnx_ignores():
    node = FrozenNode("BipolarQuant", ("x", "s", "z"), ("y",), {}, domain=QONNX_DOMAIN)
    x = Tensor("x", "float32", (2,))
    scale, extra = (Tensor(n, "float32", (), value=np.array(v)) for n, v in (("s", 1), ("z", 0)))
    assert derive_datatype(node, [x, scale, extra], "float32").is_bipolar


def test_an_image_before_a_transpose_is_labelled_by_what_reads_the_result():
    pooled = """g (float[1,4,4,2] x) => (float[1,2,2,2] y) <float[1,2,4,4] t>
        { t = Transpose <perm = [0, 3, 1, 2]> (x) y = MaxPool <kernel_shape = [3, 3]> (t) }"""
    layouts = true_layouts(model_from_text(pooled).graph)
    assert {name: "".join(each) for name, each in layouts.items()} == {
        "x": "NHWC",
        "t": "NCHW",
        "y": "NCHW",
    }
    crossed = pooled.replace("[0, 3, 1, 2]", "[0, 3, 2, 1]")
    assert true_layouts(model_from_text(crossed).graph) == {}


def spell_with_the_installed_finn():
    vocabulary = InstalledVocabulary()
    for model in networks(replace(FLOW, vocabulary=vocabulary)):
        for node in (each for each in model_proto(model).graph.node if each.domain):
            listed = getCustomOp(node, model.opsets[node.domain]).get_nodeattr_types()
            written = {attribute.name for attribute in node.attribute}
            assert {name for name, each in listed.items() if each[1]} <= written <= listed.keys()
    for op_type, domain in (("NoSuchOp", QONNX_DOMAIN), ("DownSampler", HARDWARE_DOMAIN)):
        assert (
            vocabulary.spelt(FrozenNode(op_type, (), (), {}, domain), 1, specialised=False) is None
        )


@pytest.mark.slow
def test_only_the_ops_and_attributes_of_the_installed_finn_are_made(tmp_path):
    pytest.importorskip("finn")
    # Its layers import torch, which only running them needs.
    (tmp_path / "torch/nn").mkdir(parents=True)
    for name in ("__init__", "nn/__init__", "nn/functional"):
        (tmp_path / f"torch/{name}.py").touch()
    code = "import tests.testing.test_graphs as tests; tests.spell_with_the_installed_finn()"
    path = os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])])
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": path}, check=True)


def results_of(name, text, site="y"):
    """What the variation makes of a graph, with many choices."""
    (variation,) = (each for each in known_variations() if each.name == name)
    rng, model = random.Random(0), model_from_text(text)
    made = (edited(FLOW, model, Edit(variation, site, rng.randbytes(16))) for _ in range(100))
    return [each for each in made if each]


def test_weights_and_factors_follow_the_shape_of_the_input():
    text = """g (float[1,2,1,1] x) => (float[1,2] y)
        <float[2,1,1] c = {2, 3}, int64[2] flat = {1, 2}, float[2,2] w = {1, 2, 3, 4},
         float[1,2,1,1] s, float[1,2] t>
        { s = Mul(x, c) t = Reshape(s, flat) y = MatMul(t, w) }"""
    by_shape = {m.graph.declared["x"].shape: m for m in results_of("other_input_shape", text)}
    assert {(1, 1, 1, 1), (1, 3, 1, 1), (1, 2, 2, 1), (1, 2, 1, 3)} <= by_shape.keys()
    for shape, model in by_shape.items():
        assert model.graph.constants["c"].array.shape == (shape[1], 1, 1)
        assert model.graph.constants["w"].array.shape == (np.prod(shape), 2)
        run_in_onnxruntime(model_proto(model))


def operand_of(model):
    return model.graph.constants[model.graph.producers["y"].inputs[1]].array


NEGATED = "g (float[1,2,3,3] x) => (float[1,2,3,3] y) <float c = {-1}> { y = Mul(x, c) }"


def test_signs_stay_signs_along_other_axes():
    operands = map(operand_of, results_of("other_shape", NEGATED))
    shapes = [each.shape for each in operands if set(each.flat) == {-1, 1}]
    assert {sum(dim > 1 for dim in shape) for shape in shapes} >= {1, 2}


def test_a_constant_outgrows_its_input_with_the_same_values():
    models = results_of("outgrowing", NEGATED)
    assert {m.graph.declared["y"].shape for m in models} >= {(2, 2, 3, 3), (1, 1, 2, 3, 3)}
    assert all((operand_of(model) == -1).all() for model in models)


def test_an_identity_becomes_those_of_the_other_ops_and_a_negation():
    forms = set()
    for model in results_of("other_identity", NEGATED.replace("-1", "1")):
        node, constants = model.graph.producers["y"], model.graph.constants
        operands = (n if n == "x" else constants[n].array.item() for n in node.inputs)
        forms.add((node.op_type, *operands))
    assert forms == {("Add", "x", 0), ("Sub", "x", 0), ("Sub", 0, "x"), ("Div", "x", 1)}
    assert results_of("other_identity", NEGATED) == []


def test_sparse_weights_get_other_values_and_keep_their_zeros():
    (variation,) = (each for each in known_variations() if each.name == "fractions")
    sparse = [
        (model, node)
        for model in networks(FLOW, each=6)
        for node in model.graph.nodes
        if annotations.SPARSITY in model.graph.annotations.get(node.inputs[-1], ())
    ]
    results = [(m, n, edited(FLOW, m, Edit(variation, n.outputs[0], b""))) for m, n in sparse]
    results = [each for each in results if each[2]]
    assert results
    for model, node, result in results:
        name = result.graph.producers[node.outputs[0]].inputs[1]
        old, new = model.graph.constants[node.inputs[1]].array, result.graph.constants[name].array
        assert np.array_equal(new, old / 4)
        assert annotations.SPARSITY in result.graph.annotations[name]


def test_the_sites_are_the_nodes_that_went_before_those_that_were_rewired():
    before = model_from_text("""g (float[2] x) => (float[2] y)
        { a = Abs(x) b = Identity(a) y = Neg(b) }""").graph
    after = model_from_text("g (float[2] x) => (float[2] y) { a = Abs(x) y = Neg(a) }").graph
    sites = Counter(sites_of(after, changed_nodes(before, after), named=()))
    assert sites.keys() == {"b", "y"}
    assert sites["b"] > sites["y"]


def test_a_graph_is_cut_where_a_pool_fixes_the_shape_and_keeps_its_layout():
    text = """
        # x: NCHW
        # t: NHWC
        g (float[1,2,3,3] x) => (float[1,2] y) <float[1,2,1,1] p, float[1,1,1,2] t>
        { p = GlobalMaxPool(x) t = Transpose <perm = [0, 2, 3, 1]> (p) y = Flatten(t) }"""
    graphs = [model.graph for model in results_of("other_operand_shape", text)]
    assert {graph.inputs[0].type.shape for graph in graphs} >= {(1, 2, 1, 2), (1, 1, 2, 2)}
    for graph in graphs:
        assert [node.op_type for node in graph.nodes] == ["Flatten"]
        assert "".join(annotations.declared_layout(graph, graph.inputs[0].name)) == "NHWC"
