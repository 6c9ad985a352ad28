"""Small models, and edits to them, for the tests of trace, extract and inspect."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from tests.build.support import leeboard

DIGITS = Path(__file__).parents[2] / "examples" / "digits"
HEADER = '<ir_version: 8, opset_import: ["" : 13, "qonnx.custom_op.general" : 1]>\n'


def save(path, text, **constants):
    """A graph in ONNX's text syntax; each node is named after its output."""
    model = onnx.parser.parse_model(HEADER + text)
    for node in model.graph.node:
        node.name = f"make_{node.output[0]}"
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, "float32"), name))
    onnx.save(model, path)
    return path


def edit(source, target, node_name, slot, change):
    """Copy a model with `change` applied to one constant input of a node."""
    model = onnx.load(source)
    node = next(node for node in model.graph.node if node.name == node_name)
    tensor = next(each for each in model.graph.initializer if each.name == node.input[slot])
    array = numpy_helper.to_array(tensor)
    tensor.CopyFrom(numpy_helper.from_array(change(array.copy()).astype(array.dtype), tensor.name))
    onnx.save(model, target)
    return target


def checkpoint(folder, step):
    return folder / "out" / "intermediate_models" / f"step_{step}.onnx"


def trace(*arguments):
    """The JSON document of a trace, whose exit status must agree with it."""
    outcome = leeboard("trace", *arguments, "--format", "json")
    assert outcome.status == int(outcome.json.get("first_divergence", 2) is not None), outcome
    return outcome.json


def verdicts(document):
    return {each["tensor_a"]: each["verdict"] for each in document["tensors"]}
