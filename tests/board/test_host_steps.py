"""The driver's steps for the host's nodes, against qonnx and onnxruntime."""

import numpy as np
import pytest

import leeboard
from leeboard.graph.bridges import freeze
from leeboard.graph.samples import save_arrays
from leeboard.hardware.shells import host_program
from leeboard.hardware.shells.driver.host_steps import CONSTANTS, HostSteps
from leeboard.hardware.shells.host_program import HostProgram, UnsupportedHostNodeError
from leeboard.numerics.executor import Executor
from leeboard.ops.runtime import open_session
from tests.board.support import residual_network
from tests.build.networks import QONNX, ROUNDING_MODES, Net, qonnx_outputs

SHAPE = (1, 4, 2, 3)
CHANNELS = np.array([0.25, 0.5, 0.3, 2.0]).reshape(4, 1, 1)


def whole(net, *values):
    return net.const(values, np.int64)


def truncated(net, x, *more):
    return net.op(
        "Trunc", net.quant(x, 6, 0.125), 0.125, 0, 6, *more, domain=QONNX, rounding_mode="FLOOR"
    )


IN_NUMPY = {
    "affine": lambda n, x: n.op("Sub", 0.3, n.op("Div", n.op("Mul", x, CHANNELS), 0.7)),
    "forked": lambda n, x: n.op("Max", n.op("Add", x, x), n.op("Neg", x), n.op("Abs", x)),
    "clipped": lambda n, x: n.op("Min", n.op("Clip", n.op("Relu", x), 0.25, 2.0), CHANNELS),
    "top clipped": lambda n, x: n.op("Clip", x, "", 1.0),
    "rounded": lambda n, x: n.op(
        "Add", n.op("Round", x), n.op("Floor", n.op("Sign", n.op("Ceil", x)))
    ),
    "cast": lambda n, x: n.op("Cast", n.op("Cast", x, to=6), to=1),
    "reversed axes": lambda n, x: n.op("Transpose", x, shape=SHAPE[::-1]),
    "flattened": lambda n, x: n.op(
        "Flatten", n.op("Transpose", x, perm=(0, 2, 3, 1), shape=(1, 2, 3, 4)), shape=(1, 24)
    ),
    "by its shape": lambda n, x: n.op("Mul", x, n.op("Cast", n.op("Size", x, shape=(1,)), to=1)),
    "sliced": lambda n, x: n.op(
        "Slice", x, *(whole(n, v) for v in (3, 0, 1, -2)), shape=(1, 2, 2, 3)
    ),
    "gathered": lambda n, x: n.op("Gather", x, whole(n, 2, 2, 0), axis=1, shape=(1, 3, 2, 3)),
    "split": lambda n, x: n.op("Sub", *n.op("Split", x, axis=1, outputs=2, shape=(1, 2, 2, 3))),
    "shuffled": lambda n, x: n.op("DepthToSpace", x, blocksize=2, shape=(1, 1, 4, 6)),
    "joined": lambda n, x: n.op("Concat", x, np.ones(SHAPE), x, axis=-1, shape=(1, 4, 2, 9)),
    "bipolar": lambda n, x: n.quant(x, 1, CHANNELS),
    "one bit": lambda n, x: n.op(
        "Quant", x, 0.5, 0, 1, domain=QONNX, signed=1, narrow=0, rounding_mode="ROUND"
    ),
    "unsigned": lambda n, x: n.quant(x, 3, CHANNELS, False, True, 2),
    **{mode: lambda n, x, m=mode: n.quant(x, 4, 0.25, mode=m) for mode in ROUNDING_MODES},
    "truncated": lambda n, x: truncated(n, x, 0.5, 3),
    "thresholds": lambda n, x: n.op(
        "MultiThreshold",
        x,
        CHANNELS[:, 0] * [-1, 0, 1],
        domain=QONNX,
        out_dtype="INT4",
        out_scale=2.0,
        out_bias=-3.0,
        data_layout="NCHW",
    ),
}
IN_ONNXRUNTIME = {
    "softmax": lambda n, x: n.op("Mul", n.op("Softmax", x, axis=1), 2.0),
    "product": lambda n, x: n.op("MatMul", x, n.rng.normal(size=(3, 3))),
    "integer division": lambda n, x: n.op(
        "Cast", n.op("Div", n.op("Cast", x, to=7), whole(n, 2)), to=1
    ),
}


def compiled(make, folder):
    net = Net()
    model, samples = net.model(make(net, net.input(SHAPE))), net.samples(6)
    frozen = freeze(model)
    program = HostProgram(frozen, Executor(frozen).tensors({"x0": samples["x0"][0]}))
    program.keys["x0"] = "x"
    for node in frozen.graph.nodes:
        program.add(node)
    save_arrays(folder / CONSTANTS, program.constants)
    for name, content in program.models.items():
        (folder / name).write_bytes(content)
    steps = program.take_steps()
    found = HostSteps(folder, steps).run(steps, {"x": samples["x0"]})
    return model, samples, program, found[program.keys[model.graph.output[0].name]]


@pytest.mark.parametrize("name", [*IN_NUMPY, *IN_ONNXRUNTIME])
def test_a_batch_of_steps_gives_what_the_nodes_do(name, tmp_path):
    model, samples, program, found = compiled((IN_NUMPY | IN_ONNXRUNTIME)[name], tmp_path)
    if any(node.domain for node in model.graph.node):
        (expected,) = qonnx_outputs(model, samples)
    else:
        del model.graph.value_info[:]
        session = open_session(model.SerializeToString())
        expected = np.stack([session.run(None, {"x0": x})[0] for x in samples["x0"]])
    np.testing.assert_array_equal(found.reshape(expected.shape), expected, strict=True)
    assert (len(program.models), len(np.unique(expected)) > 1) == (name in IN_ONNXRUNTIME, True)


def test_a_custom_op_that_the_driver_lacks_is_named(tmp_path):
    def pooled(net, x):
        attrs = {"kernel": 2, "stride": 1, "ibits": 4, "obits": 4, "signed": 1}
        return net.op("QuantAvgPool2d", x, domain=QONNX, shape=(1, 4, 1, 2), **attrs)

    with pytest.raises(UnsupportedHostNodeError, match="is a QuantAvgPool2d"):
        compiled(pooled, tmp_path)


def test_a_build_finds_a_wrong_step(tmp_path, monkeypatch):
    monkeypatch.setitem(host_program._IN_NUMPY, "Add", "subtract")
    settings = {"board": "Pynq-Z1", "generate_outputs": "pynq_driver", "target_fps": 1e4}
    with pytest.raises(leeboard.DriftError, match="its host steps give another"):
        leeboard.build(residual_network()[0], tmp_path, **settings)
