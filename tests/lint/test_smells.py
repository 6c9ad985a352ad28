import textwrap

import pytest

from leeboard.diagnostics.code import all_codes
from leeboard.lint.smells import SOURCE_RULES, smells_in
from tests.lint.scratch import RELU, document, found


def rules_in(body):
    source = "def run(model):\n" + textwrap.indent(body, "    ")
    return [smell.rule for smell in smells_in(source.encode())]


@pytest.mark.parametrize("name", SOURCE_RULES)
def test_each_rule_finds_its_bad_example_and_not_its_good_one(name):
    rule = all_codes()[name]
    assert (rules_in(rule.bad), rules_in(rule.good)) == ([name], [])
    assert set(SOURCE_RULES[name].causes) <= all_codes().keys()


@pytest.mark.parametrize(
    "body",
    [
        "oh.make_tensor_value_info(name, elem_type=onnx.TensorProto.INT64, shape=None)",
        "kind = TensorProto.FLOAT\nmake_tensor_value_info(name, kind, shape)",
        "gs.Variable(name, dtype=np.float32)",
        "info.type.tensor_type.elem_type = 1",
        "for i, name in enumerate(n.input):\n  if name == old:\n    n.input[i] = new\n    break",
        "for i, n in enumerate(model.graph.node):\n  if dead(n):\n    model.graph.node.remove(n)",
        "tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))",
    ],
)
def test_other_spellings_are_found(body):
    assert len(rules_in(body)) == 1


@pytest.mark.parametrize(
    "body",
    [
        "kind = TensorProto.FLOAT\nif old:\n  kind = old.kind\nmake_tensor_value_info(n, kind, s)",
        "make_tensor_value_info(n, TensorProto.INT64, s)  # leeboard: ignore[hard-coded-dtype]",
        "for n in graph.node:\n  if dead(n):\n    graph.node.remove(n)\n    return model, True",
        "if len(model.find_consumers(n.input[1])) == 1:\n  model.set_initializer(n.input[1], w)",
        "graph.initializer.add().CopyFrom(numpy_helper.from_array(values, name))",
    ],
)
def test_careful_code_is_left_alone(body):
    assert rules_in(body) == []


@pytest.mark.needs("git")
def test_a_smell_alone_fails_nothing_and_counts_only_in_code_that_the_pass_reaches(repo):
    helpers = """
        from onnx import TensorProto, helper
        def used(): helper.make_tensor_value_info("t", TensorProto.FLOAT, [])
        def unused(): helper.make_tensor_value_info("t", TensorProto.FLOAT, [])
    """
    repo.write({"aid.py": helpers, "relu.py": "import aid\n" + RELU.format(slip="aid.used()")})
    status, report = document("lint", "relu", "--fail-on", "warning", *repo.only())
    assert (status, found(report, "note")) == (0, [("hard-coded-dtype", "aid.py:3")])
