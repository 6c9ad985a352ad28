"""One-node models of custom ops, run by us and by qonnx."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import dtype_of
from leeboard.graph.frozen import TensorType
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Executor


def one_node(domain, op_type, inputs, constants=(), version=1, **attrs):
    """The node reads `inputs` as x0, x1..., then `constants`, and writes y."""
    fed = {f"x{n}": np.asarray(array, np.float32) for n, array in enumerate(inputs)}
    fixed = {f"c{n}": np.asarray(array, np.float32) for n, array in enumerate(constants)}
    graph = helper.make_graph(
        [helper.make_node(op_type, [*fed, *fixed], ["y"], "node", domain=domain, **attrs)],
        "g",
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, a.shape) for n, a in fed.items()],
        [helper.make_tensor_value_info("y", TensorProto.UNDEFINED, None)],
        [numpy_helper.from_array(array, name) for name, array in fixed.items()],
    )
    opsets = [helper.make_opsetid(*entry) for entry in {domain: version, "": 13}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8), fed


def run(model, feed):
    """Our result, which must have the type that we derive."""
    snapshot = Snapshot(freeze(model))
    result = Executor(snapshot.model).run(feed)["y"]
    assert not snapshot.main.invalid
    assert snapshot.main.derived["y"] == TensorType(dtype_of(result), result.shape)
    return result


def run_in_qonnx(model, feed, shape):
    from qonnx.core.datatype import DataType
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.custom_op.registry import getCustomOp

    context = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    context |= feed | {"y": np.zeros(shape, np.float32)}
    node = model.graph.node[0]
    version = next(each.version for each in model.opset_import if each.domain == node.domain)
    wrapper = ModelWrapper(model, make_deepcopy=True)
    wrapper.set_tensor_datatype("x0", DataType["FLOAT32"])
    getCustomOp(node, onnx_opset_version=version).execute_node(context, wrapper.graph)
    return context["y"]


def run_in_onnxruntime(op_type, inputs, **attrs):
    import onnxruntime

    model, feed = one_node("", op_type, inputs, **attrs)
    model.graph.output[0].ClearField("type")
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]
