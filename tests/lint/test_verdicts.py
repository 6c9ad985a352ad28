"""What `lint` says of coverage, of unusual graphs, and of a fault that others surround."""

import json
import os
import subprocess
import sys

import pytest

from tests.lint.scratch import CHAIN, RELU, SOUND, document, found, listing, passes_run

pytestmark = pytest.mark.needs("git")

FLOW = """\
from onnx import TensorProto, helper
from qonnx.transformation.base import Transformation

LIMIT = 3


def name_of(node):
    return node.output[0] + "_inner"


class Buffer(Transformation):
    op_type = "Tanh"

    def apply(self, model):
        for node in model.get_nodes_by_op_type(self.op_type):
            inner, shape = name_of(node), model.get_tensor_shape(node.output[0])
            declared = helper.make_tensor_value_info(inner, TensorProto.FLOAT, shape)
            model.graph.value_info.append(declared)
            model.graph.node.append(helper.make_node("Identity", [inner], node.output, name=inner))
            node.output[0] = inner
        return model, False


class BufferSigmoid(Buffer):
    op_type = "Sigmoid"


class Rename(Transformation):
    def apply(self, model):
        for node in model.get_nodes_by_op_type("Relu")[:LIMIT]:
            node.name += "_seen"
        return model, False
"""


def findings(report, rule):
    return [finding for finding in report["findings"] if finding["rule"] == rule]


@pytest.mark.slow
def test_one_line_is_one_finding_and_strict_makes_it_an_error(repo):
    repo.write({"flow.py": FLOW})
    arguments = "lint", "flow:Buffer", "flow:BufferSigmoid", "--examples", 400
    status, report = document(*arguments)
    (drift,) = findings(report, "dtype-drift")
    assert (status, drift["severity"], drift["source"]) == (0, "warning", "flow.py:17")
    assert drift["needs"] in (["float16"], ["float64"])
    assert any("also shows in Buffer" in each for each in drift["effects"])
    assert all("needs" in finding for finding in report["findings"])
    status, report = document(*arguments[:2], "--examples", 400, "--strict")
    assert status == 1 and ("dtype-drift", "flow.py:17") in found(report)


@pytest.mark.parametrize(
    ("old", "new", "tested"),
    [
        ('"_seen"', '"_met"', ["Rename"]),
        ("LIMIT = 3", "LIMIT = 4", ["Rename"]),
        ('"_inner"', '"_within"', ["Buffer", "BufferSigmoid"]),
        ('"Sigmoid"', '"Erf"', ["BufferSigmoid"]),
        ("LIMIT = 3", "LIMIT = 3\nprint()", ["Buffer", "BufferSigmoid", "Rename"]),
    ],
)
def test_only_the_passes_that_use_a_changed_definition_are_tested(repo, old, new, tested):
    repo.commit({"flow.py": FLOW, **listing("flow")})
    repo.write({"flow.py": FLOW.replace(old, new)})
    _, report = document("lint", "--base", "HEAD", *repo.only())
    assert passes_run(report) == [f"flow:{name}" for name in tested]


def test_a_changed_method_touches_a_pass_that_calls_it_without_importing_it(repo):
    op = "class Layer:\n    def depth(self):\n        return 2\n"
    caller = RELU.format(slip='getattr(node, "layer", None) and node.layer.depth()')
    repo.commit({"ops.py": op, "a.py": caller, "b.py": SOUND, **listing("a", "b")})
    repo.write({"ops.py": op.replace("2", "3")})
    assert passes_run(document("lint", "--base", "HEAD", *repo.only())[1]) == ["a:rename_relus"]


def test_changed_lines_that_no_graph_reached_are_named(repo):
    repo.commit({"relu.py": SOUND, **listing("relu")})
    slip = 'if node.doc_string == "rare":\n                node.doc_string = ""'
    repo.write({"relu.py": RELU.format(slip=slip)})
    status, report = document("lint", "--base", "HEAD", *repo.only())
    (missed,), (summary,) = findings(report, "lines-not-reached"), report["passes"]
    assert (status, missed["source"]) == (0, "relu.py:8")
    assert summary["changed_lines_not_reached"] == ["relu.py:8"]
    assert (summary["lines_reached"], summary["lines"]) == (5, 6)


def test_a_changed_pass_that_never_fires_does_not_pass_quietly(repo):
    idle = SOUND.replace('"Relu"', '"Unheard"')
    repo.commit({"relu.py": idle, **listing("relu")})
    repo.write({"relu.py": idle.replace("pass", "node.domain = ''")})
    _, report = document("lint", "--base", "HEAD", "--examples", 3)
    assert dict(found(report, "warning")).keys() == {"never-fired", "lines-not-reached"}


@pytest.mark.parametrize(
    ("slip", "severity"),
    [('assert not node.name, "no name expected"', "error"), ('raise ValueError("no")', "warning")],
)
def test_raising_on_a_graph_that_the_base_handled_is_a_fault(repo, slip, severity):
    repo.commit({"relu.py": SOUND, **listing("relu")})
    repo.write({"relu.py": RELU.format(slip=slip)})
    _, report = document("lint", "--base", "HEAD", *repo.only())
    assert found(report, severity) == [("pass-crashed", "relu.py:7")]


def test_a_fault_of_the_base_on_the_same_graph_hides_no_new_one(repo):
    unsound = (
        "note = model.graph.quantization_annotation.add(tensor_name=node.output[0]); "
        'note.quant_parameter_tensor_names.add(key="finn_datatype", value="BIPOLAR")'
    )
    repo.commit({"relu.py": RELU.format(slip=unsound), **listing("relu")})
    repo.write({"relu.py": RELU.format(slip=f'{unsound}; node.op_type = "Sigmoid"')})
    status, report = document("lint", "--base", "HEAD", *repo.only(CHAIN))
    assert status == 1 and "value-change" in dict(found(report))


def test_an_old_fault_of_one_rule_hides_no_new_one_on_other_graphs(repo):
    old = RELU.format(slip='node.op_type = "Abs" if len(model.graph.node) == 1 else "Relu"')
    repo.commit({"relu.py": old, **listing("relu")})
    repo.write({"relu.py": old.replace("== 1", "<= 2")})
    status, report = document("lint", "--base", "HEAD", "--examples", 60)
    assert status == 1 and "value-change" in dict(found(report))


def test_a_time_limit_that_cuts_a_search_short_is_told(repo):
    repo.write({"relu.py": SOUND})
    _, report = document("lint", "relu", "--budget", 0.2)
    assert report["passes"][0]["cut_short"] and findings(report, "search-cut-short")


@pytest.mark.slow
def test_a_seed_gives_one_result_whatever_the_order_of_sets(repo):
    repo.write({"flow.py": FLOW})
    command = [sys.executable, "-m", "leeboard", "lint", "flow:Buffer", "--format", "json"]
    reports = []
    for order in "12":
        environment = os.environ | {"PYTHONHASHSEED": order}
        done = subprocess.run([*command, "--examples", "120"], env=environment, capture_output=True)
        reports.append(json.loads(done.stdout))
        del reports[-1]["passes"][0]["seconds"]
    assert reports[0] == reports[1] and reports[0]["findings"]
