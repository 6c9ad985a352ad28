"""Small graphs in ONNX's text syntax, and running passes on them under the checker."""

import numpy as np
import onnx
import onnxruntime

from leeboard.passes import PassManager

HEADER = '<ir_version: 8, opset_import: ["": {opset}, "qonnx.custom_op.general": 2]>\n'


def parse(text, opset=13, **datatypes):
    model = onnx.parser.parse_model(
        HEADER.format(opset=opset) + text.replace("q.", "qonnx.custom_op.general.")
    )
    for name, datatype in datatypes.items():
        entry = model.graph.quantization_annotation.add(tensor_name=name)
        entry.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
    return model


def after(model, *passes):
    """The manager after the passes, which must keep the graph's values and raise no warning."""
    manager = PassManager(model, execute=True, fail_on="warning")
    manager.run(*passes)
    return manager


def ops(manager):
    return [node.op_type for node in manager.model.graph.nodes]


def in_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def assert_same_outputs(expected, actual):
    for wanted, found in zip(expected, actual, strict=True):
        if isinstance(wanted, list):
            assert_same_outputs(wanted, found)
        else:
            np.testing.assert_array_equal(found, wanted)
