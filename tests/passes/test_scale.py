"""What keeps checked passes quick on large graphs and large weights."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

from leeboard.graph.constant import Constant
from leeboard.passes import PassManager, tidy
from leeboard.passes.streamline.infer_datatypes import InferDatatypes
from tests.passes.graphs import ops, parse


def test_a_constant_that_no_pass_changes_is_hashed_once_and_never_copied(monkeypatch):
    model = parse(
        "g (float[1,64] x) => (float[1,64] y) { t = Identity(x)  s = MatMul(t, w)  y = Neg(s) }",
        x="INT4",
        s="INT32",
    )
    model.graph.initializer.append(numpy_helper.from_array(np.ones((64, 64), np.float32), "w"))
    chunks, hashed, seen = Constant._chunks, [], []
    monkeypatch.setattr(Constant, "_chunks", lambda self: hashed.append(self) or chunks(self))
    manager = PassManager(model, after_pass=[lambda _, now: seen.append(now.graph.constants["w"])])
    manager.run(*tidy.PIPELINE, InferDatatypes())
    assert ops(manager) == ["MatMul", "Neg"]
    assert all(each is seen[0] for each in seen)
    assert len(hashed) == 1


def test_tidy_on_an_unsorted_chain_deeper_than_the_stack():
    depth = 3 * sys.getrecursionlimit()
    nodes = [
        helper.make_node("Identity" if n % 2 == 0 else "Neg", [f"t{n}"], [f"t{n + 1}"])
        for n in range(depth)
    ]
    ports = [
        [helper.make_tensor_value_info(f"t{n}", onnx.TensorProto.FLOAT, [2])] for n in (0, depth)
    ]
    graph = helper.make_graph(nodes[::-1], "g", *ports)
    manager = PassManager(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]))
    manager.run(*tidy.PIPELINE)
    assert ops(manager) == ["Neg"] * (depth // 2)
