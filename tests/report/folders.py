"""Small folders of steps, and the data that a page holds."""

import json
import re

from leeboard.graph.io import save_proto
from leeboard.invariants.examples import parse_model

# A fork and a join, with a long edge beside two nodes.
RESIDUAL = """
    # x: INT4
    # a: {datatype}
    g (float[1,8] x) => (int64[1,1] y) <float[1,8] a, {labels}[1,1] labels> {{
        [relu] a = Relu(x)
        [neg] b = Neg(a)
        [abs] c = Abs(b)
        [side] s = Sign(a)
        [join] d = Sum(c, a, s)
        [pick] labels = ArgMax<axis=1>(d)
        [copy] y = Identity(labels)
    }}
"""


def residual(datatype="INT8", dtype="int64", **renamed):
    model = parse_model(RESIDUAL.format(datatype=datatype, labels=dtype))
    for node in model.graph.node:
        node.name = renamed.get(node.name, node.name)
        node.input[:] = [renamed.get(name, name) for name in node.input]
        node.output[:] = [renamed.get(name, name) for name in node.output]
    for info in model.graph.value_info:
        info.name = renamed.get(info.name, info.name)
    for annotation in model.graph.quantization_annotation:
        annotation.tensor_name = renamed.get(annotation.tensor_name, annotation.tensor_name)
    return model


def write_steps(root, **models):
    for step, model in models.items():
        save_proto(model, root / "intermediate_models" / f"{step}.onnx")
    (root / "time_per_step.json").write_text(json.dumps(dict.fromkeys(models, 1.0)))
    return root


def write_reports(root, **documents):
    (root / "report").mkdir(exist_ok=True)
    for name, document in documents.items():
        (root / "report" / f"{name}.json").write_text(json.dumps(document))


def drifting(root, **renamed):
    """A declared change, then one that needs no word, then a drift under a new name."""
    return write_steps(
        root,
        step_qonnx_to_finn=residual("INT16"),
        step_tidy_up=residual("INT8"),
        step_hw_codegen=residual("UINT3"),
        step_set_fifo_depths=residual("UINT3", "float", **{"labels": "inner", **renamed}),
    )


def page_data(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html, re.DOTALL)[1])
