"""Small models, and transformations with one fault each. A `# blame:` comment marks its line."""

import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.base import NodeLocalTransformation, Transformation
from qonnx.transformation.general import GiveReadableTensorNames, GiveUniqueNodeNames

from leeboard.invariants.examples import parse_model

CLASSIFIER = """
    # x: INT4
    g (float[1,4] x) => (int64[1,1] y) <float[1,4] w = {1, 2, 3, 4}, float[1,4] s, float[1,4] r> {
        s = Mul(x, w)
        r = Relu(s)
        y = ArgMax<axis = 1>(r)
    }
"""
# What `Buffer` makes of it.
DRIFTED = CLASSIFIER.replace("float[1,4] r>", "float[1,4] r, float[1,1] top>").replace(
    "y = ArgMax<axis = 1>(r)", "top = ArgMax<axis = 1>(r) y = Identity(top)"
)


def classifier():
    model = parse_model(CLASSIFIER)
    for node in model.graph.node:
        node.name = f"{node.op_type}_0"
    return ModelWrapper(model)


def blamed_line(mark, file=__file__):
    lines = Path(file).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"# blame: {mark}")]
    return f"{file}:{number}"


def errors(findings):
    return [finding for finding in findings if finding.severity == "error"]


class Buffer(Transformation):
    """Puts a node behind the output, and takes every tensor for a float."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def apply(self, model):
        last = model.graph.node[-1]
        if last.op_type == "Identity":
            return model, False
        self.seen.append(last.op_type)
        tensor = helper.make_tensor_value_info(
            model.make_new_valueinfo_name(),
            TensorProto.FLOAT,  # blame: buffer
            model.get_tensor_shape(last.output[0]),
        )
        model.graph.value_info.append(tensor)
        model.graph.node.append(
            helper.make_node("Identity", [tensor.name], last.output, "Buffer_0")
        )
        last.output[0] = tensor.name
        return model, True


class Pipeline(Transformation):
    def apply(self, model):
        for inner in (GiveUniqueNodeNames(), Buffer(), GiveReadableTensorNames()):
            model = model.transform(inner)
        return model, False


class Reshape(Transformation):
    def __init__(self, shape=(4, 1)):
        super().__init__()
        self.shape = list(shape)

    def apply(self, model):
        model.set_tensor_shape("s", self.shape)  # blame: reshape
        return model, False


class Narrow(Transformation):
    def apply(self, model):
        model.set_tensor_datatype("w", DataType["INT2"])  # blame: narrow
        return model, False


class Rescale(Transformation):
    def apply(self, model):
        weights = model.get_initializer("w") * np.float32(-1)
        model.set_initializer("w", weights)  # blame: rescale
        return model, False


class RenameOutput(Transformation):
    def apply(self, model):
        model.rename_tensor("y", "label")  # blame: rename
        return model, False


class Liar(Transformation):
    def apply(self, model):
        return model, True


class Seesaw(Transformation):
    def apply(self, model):
        node = model.graph.node[0]
        node.name = "up" if node.name == "down" else "down"
        return model, True


class Grower(Transformation):
    def apply(self, model):
        model.graph.doc_string += "more"
        return model, True


class Spinner(Transformation):
    def apply(self, model):
        while True:
            model.get_tensor_shape("s")


class Describe(NodeLocalTransformation):
    def applyNodeLocal(self, node):
        node.doc_string = node.op_type
        return node, False


def step_clean(model, cfg):
    return model.transform(GiveUniqueNodeNames()).transform(GiveReadableTensorNames())


def step_buffer(model, cfg):
    return model.transform(Buffer()).transform(GiveReadableTensorNames())


class Log:
    """What FINN puts in the place of the standard streams during a step."""

    def __init__(self):
        self.text = ""

    def write(self, text):
        self.text += text

    def flush(self):
        pass


def build(model, steps, cfg=None):
    streams = sys.stdout, sys.stderr
    sys.stdout = sys.stderr = Log()
    try:
        for step in steps:
            model = step(model, cfg)
        return model
    finally:
        sys.stdout, sys.stderr = streams
