"""The forms that quantised models come in, each against the tool that wrote or runs it."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import leeboard
from tests.build.networks import Net, qonnx_outputs
from tests.build.support import build, built, host_products, op_types, run
from tests.build.test_generated import assert_matches_qonnx
from tests.passes.graphs import in_onnxruntime, parse

RNG = np.random.default_rng(0)


def assert_builds_to(model, x, expected, folder, *flags):
    outcome = built(model, folder, *flags, samples={"x": x})
    assert host_products(folder) == []
    (actual,), _ = run(folder)
    np.testing.assert_allclose(actual, np.reshape(expected, actual.shape), rtol=1e-5, atol=1e-5)
    return outcome


def by_onnxruntime(model, x):
    return np.concatenate([in_onnxruntime(model, {"x": row[np.newaxis]})[0] for row in x])


@pytest.mark.parametrize(
    "case", ["wide_sum_conv", "channels_last", "quant_no_domain", "batch_export", "old_finn_layers"]
)
def test_cases_with_stored_outputs(case, corpus, tmp_path):
    samples = np.load(corpus / "cases" / case / "model.npz")
    assert_builds_to(corpus / "cases" / case / "model.onnx", samples["x"], samples["y"], tmp_path)


@pytest.mark.parametrize(
    "case",
    ["trunc_before_conv", "bipolar_padded_avgpool", "ceil_mode_miscompiled", "ceil_mode_refused"],
)
def test_cases_that_failed_in_a_pass(case, corpus, tmp_path):
    folder = corpus / "cases" / case
    outcome = built(folder / "m.onnx", tmp_path, "--inputs", folder / "x.npz")
    assert "stitched_python" in outcome.json["verified"]


def qdq(body, shape, opset=13, zero="int8 z = {0}"):
    """`body` makes `b` of the dequantised input `a`, and a 1 x 1 convolution follows."""
    model = parse(
        f"""g (float{list(shape)} x) => (float[1,2,h,w] y)
        <float s = {{0.25}}, {zero}, int8[2,2,1,1] c = {{1, -2, 3, 1}}, int64[4] p = {{1, 0, 2, 1}},
         int64[2] axes = {{-1, 2}}> {{
            q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) {body}
            k = DequantizeLinear(c, s) y = Conv(b, k) }}""",
        opset,
    )
    return model, RNG.integers(-12, 12, (3, *shape[1:])).astype(np.float32) / 8


@pytest.mark.parametrize("inferred", [False, True])
@pytest.mark.parametrize(("size", "kernel", "pad"), [(5, 2, 1), (6, 1, 0), (6, 3, 1), (7, 2, 0)])
def test_ceil_mode_follows_the_runtime(size, kernel, pad, inferred, tmp_path):
    window = f"kernel_shape = [{kernel}, {kernel}], strides = [2, 2], pads = {[pad] * 4}"
    model, x = qdq(f"b = MaxPool <{window}, ceil_mode = 1> (a)", (1, 2, size, size))
    expected = by_onnxruntime(model, x)
    model = onnx.shape_inference.infer_shapes(model) if inferred else model
    assert_builds_to(model, x, expected, tmp_path, "--verify", "none")


def test_a_stale_shape_beside_a_dynamic_batch(tmp_path):
    window = "kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1"
    model, x = qdq(f"b = MaxPool <{window}> (a)", (1, 2, 5, 5))
    expected = by_onnxruntime(model, x)
    for port in (*model.graph.input, *model.graph.output):
        port.type.tensor_type.shape.dim[0].dim_param = "batch"
    assert_builds_to(onnx.shape_inference.infer_shapes(model), x, expected, tmp_path)


def test_a_wrong_shape_is_the_models_fault_whatever_its_batch(tmp_path):
    model = parse(
        """g (float[n,2] x) => (float[n,2] y) <float[n,3] t> { t = Relu(x) y = Neg(t) }"""
    )
    outcome = build(model, tmp_path)
    assert (outcome.status, "the model is not valid" in outcome.json["error"]) == (2, True)


def test_a_dilated_same_pool_is_refused_with_its_pads(tmp_path):
    pool = 'b = MaxPool <kernel_shape = [2, 2], dilations = [2, 2], auto_pad = "SAME_UPPER"> (a)'
    outcome = build(qdq(pool, (1, 2, 5, 5))[0], tmp_path)
    assert (outcome.status, "[1, 1, 1, 1]" in outcome.json["fix"]) == (2, True)


@pytest.mark.parametrize("pooled", [False, True])
def test_pad_with_axes(pooled, tmp_path):
    last = "MaxPool <kernel_shape = [2, 2]>" if pooled else "Identity"
    model, x = qdq(f't = Pad(a, p, "", axes) b = {last} (t)', (1, 2, 4, 5), 18)
    assert_builds_to(model, x, by_onnxruntime(model, x), tmp_path)


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT2", "UINT2"])
def test_types_of_less_than_a_byte(kind, tmp_path):
    code, bits = getattr(TensorProto, kind), int(kind[-1])
    low = 0 if kind.startswith("U") else -(2 ** (bits - 1))
    weights = RNG.integers(low, low + 2**bits, (4, 3))
    model = parse(
        """g (float[1,4] x) => (float[1,3] y) <float s = {0.5}> {
        q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z)
        k = DequantizeLinear(w, s) y = MatMul(a, k) }""",
        21 if bits == 4 else 25,
    )
    model.graph.initializer.append(helper.make_tensor("z", code, [], [1]))
    model.graph.initializer.append(helper.make_tensor("w", code, [4, 3], weights.ravel().tolist()))
    x = RNG.uniform(-5, 5, (20, 4)).astype(np.float32)
    levels = np.clip(np.rint(x * 2) + 1, low, low + 2**bits - 1) - 1
    assert_builds_to(model, x, levels @ weights / 4, tmp_path)


def float_cnn():
    model = parse("""
        g (float[1,3,8,8] x) => (float[1,5] y) <int64[8] pads = {0, 0, 1, 0, 0, 0, 1, 2}> {
            a = Conv <pads = [1, 1, 1, 1]> (x, w0, b0)  b = Relu(a)
            c = Conv <group = 4, pads = [1, 1, 1, 1]> (b, w1)  d = LeakyRelu <alpha = 0.1> (c)
            e = Add(b, d)  f = Sigmoid(e)  g = Mul(f, d)  h = Concat <axis = 1> (g, b)
            i = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (h)  j = Pad(i, pads)
            k = AveragePool <kernel_shape = [2, 2]> (j)  l = GlobalAveragePool(k)  m = Flatten(l)
            n = MatMul(m, w2)  y = Gemm <transB = 1> (n, w3, b3) }""")
    del model.opset_import[1]
    shapes = {"w0": (4, 3, 3, 3), "b0": (4,), "w1": (4, 1, 3, 3), "w2": (8, 6), "w3": (5, 6)}
    for name, shape in (shapes | {"b3": (5,)}).items():
        values = np.random.default_rng(len(shape)).normal(0, 0.4, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel"),
    [
        ("QOperator", "QUInt8", "QInt8", False),
        ("QOperator", "QInt8", "QInt8", True),
        ("QDQ", "QUInt8", "QInt8", True),
        ("QDQ", "QUInt8", "QInt4", False),
    ],
)
def test_onnxruntimes_quantiser(form, activations, weights, per_channel, tmp_path):
    import onnxruntime
    from onnxruntime import quantization

    x = np.random.default_rng(1).normal(0, 1, (6, 3, 8, 8)).astype(np.float32)
    rows = iter({"x": row[np.newaxis]} for row in x)

    class Rows(quantization.CalibrationDataReader):
        def get_next(self):
            return next(rows, None)

    path = tmp_path / "quantised.onnx"
    quantization.quantize_static(
        float_cnn(),
        path,
        Rows(),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights],
    )
    # Without these, onnxruntime fuses QDQ into other arithmetic, and may saturate uint8 times int8.
    options = onnxruntime.SessionOptions()
    if form == "QDQ":
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    elif activations == "QUInt8":
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    expected = np.concatenate([session.run(None, {"x": row[np.newaxis]})[0] for row in x])
    outcome = built(path, tmp_path, samples={"x": x})
    assert host_products(tmp_path) == []
    # An average of four levels is often half-way between two, and that tie moves an output.
    tied = form == "QDQ" and outcome.findings("note")[0]["rule"] == "rounding-ties"
    step = next(each for each in onnx.load(path).graph.initializer if each.name == "y_scale")
    atol = 1e-5 + tied * numpy_helper.to_array(step)
    np.testing.assert_allclose(run(tmp_path)[0][0], expected, rtol=0, atol=atol)


def test_a_wrong_expansion_of_a_qoperator_is_caught(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("leeboard.passes.tidy.expand_qoperators._ONE", np.float32(1.01)[()][...])
    outcome = build(corpus / "networks" / "ort_qoperator.onnx", tmp_path)
    assert [each["rule"] for each in outcome.findings("error")] == ["verification-failed"]


@pytest.mark.parametrize("image", [(6, 4), (10,)])
def test_qonnxs_channels_last_conversion(image, tmp_path):
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.transformation.channels_last import ConvertToChannelsLastAndClean
    from qonnx.util.cleanup import cleanup_model

    net = Net(3)
    taps, twos = [3] * len(image), [2] * len(image)

    def layer(x):
        weights = net.weights((3, net.shapes[x][1], *taps), 0)
        ones = [1] * len(image)
        window = {"kernel_shape": taps, "pads": ones * 2, "strides": ones, "dilations": ones}
        x = net.op("Conv", x, weights, shape=(1, 3, *image), group=1, **window)
        return net.quant(net.op("Relu", net.affine(x)), 4, 0.25, signed=False)

    x = layer(net.quant(net.input((1, 2, *image)), 4, 0.25))
    x = layer(net.concat(layer(x), x))
    halved = (1, 3, *(size // 2 for size in image))
    x = net.op(
        "MaxPool", x, shape=halved, kernel_shape=twos, strides=twos, pads=[0, 0] * len(image)
    )
    model = net.model(net.dense(net.flatten(x), 3))
    samples = net.samples(4)
    (expected,) = qonnx_outputs(model, samples)
    last = cleanup_model(ModelWrapper(model)).transform(ConvertToChannelsLastAndClean(True))
    assert any(node.domain.endswith("channels_last") for node in last.graph.node)
    assert_builds_to(last.model, np.moveaxis(samples["x0"][:, 0], 1, -1), expected, tmp_path)
    assert op_types(tmp_path, "dataflow_parent")[0] != "Transpose"


def test_pad_resize_and_mean_of_a_channels_last_image(tmp_path):
    net = Net(1)

    def conv(x):
        _, height, width, channels = net.shapes[x]
        x = net.op("Transpose", x, shape=(1, channels, height, width), perm=[0, 3, 1, 2])
        x = net.layer(x, 4, same=True)
        return net.op("Transpose", x, shape=(1, height, width, 4), perm=[0, 2, 3, 1])

    x = conv(net.quant(net.input((1, 2, 3, 2)), 4, 0.25))
    x = conv(net.op("Pad", x, net.const([0, 0, 1, 0, 0, 0, 0, 0], np.int64), shape=(1, 2, 4, 4)))
    x = conv(net.op("Resize", x, [], [1, 2, 2, 1], shape=(1, 4, 8, 4), mode="nearest"))
    mean = net.op("ReduceMean", x, shape=(1, 4), axes=[1, 2], keepdims=0)
    assert_matches_qonnx(net, net.model(net.dense(mean, 3)), tmp_path)


def test_finns_own_ops_for_windows_averages_and_matches(tmp_path):
    model = parse(
        """g (float[1,4,4,2] x) => (float[1,2,2,3] y)
        <float[1,1] t = {6}, float[1,3,3,2] a, float[1,3,3,2] b, float[1,2,2,8] c> {
            a = q.QuantAvgPool2d <kernel = 2, stride = 1, ibits = 4, obits = 4, signed = 0,
                                  data_layout = "NHWC"> (x)
            b = q.MultiThreshold <out_dtype = "BINARY", data_layout = "NHWC"> (a, t)
            c = q.Im2Col <kernel_size = [2, 2], stride = [1, 1], input_shape = "(1,3,3,2)"> (b)
            y = q.XnorPopcountMatMul(c, w) }""",
        x="UINT4",
        b="BINARY",
    )
    weights = RNG.integers(0, 2, (8, 3)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    x = RNG.integers(0, 16, (5, 4, 4, 2)).astype(np.float32)
    assert_builds_to(model, x, qonnx_outputs(model, {"x": x[:, np.newaxis]})[0], tmp_path)


def test_retired_layers(corpus, tmp_path):
    from leeboard.graph.bridges import freeze
    from leeboard.numerics.executor import Executor

    path = corpus / "finn" / "older_op_names" / "residual_testcase.onnx"
    model, x = freeze(path), RNG.integers(-8, 8, (2, 32, 32, 16)).astype(np.float32)
    rows = [Executor(model).run({model.graph.inputs[0].name: row[np.newaxis]}) for row in x]
    assert_builds_to(path, x, [next(iter(row.values())) for row in rows], tmp_path)


def test_retired_pools_and_channelwise_layers(tmp_path):
    text = """g (float[1,4,4,2] x) => (float[1,1,1,1] y)
        <float[2] c = {2, -1}, float[2,1] w = {1, -2}> {
        a = finn.StreamingMaxPool_Batch
            <ImgDim = 4, PoolDim = 2, NumChannels = 2, dataType = "INT4"> (x)
        b = finn.DownSampler <ImgDim = 2, Stride = 2, NumChannels = 2, inputDataType = "INT4"> (a)
        d = finn.ChannelwiseOp_Batch <Func = "mul", NumChannels = 2, numInputVectors = [1, 1, 1],
            inputDataType = "INT4", paramDataType = "INT3", outputDataType = "INT6"> (b, c)
        y = finn.StreamingFCLayer_Batch <MW = 2, MH = 1, numInputVectors = [1, 1, 1],
            inputDataType = "INT6", weightDataType = "INT2", outputDataType = "INT16",
            noActivation = 1> (d, w) }"""
    model = parse(text, x="INT4")
    model.opset_import.append(helper.make_opsetid("finn", 1))
    x = RNG.integers(-8, 8, (5, 4, 4, 2)).astype(np.float32)
    assert_builds_to(model, x, x[:, :2, :2].max(axis=(1, 2)) @ [2, 2], tmp_path)


def test_inputs_in_the_batches_of_the_export(corpus, tmp_path):
    folder = corpus / "cases" / "batch_export"
    samples = np.load(folder / "model.npz")
    x, y = (np.concatenate([samples[name]] * 2) for name in "xy")
    assert_builds_to(folder / "model.onnx", x, y, tmp_path)
    np.save(tmp_path / "batches.npy", np.stack([x, x[::-1]]))
    (stacked,), _ = run(tmp_path, inputs=tmp_path / "batches.npy")
    np.testing.assert_allclose(stacked, np.stack([y, y[::-1]]), atol=1e-5)


@pytest.mark.parametrize(("axis", "frame"), [(0, [3, 2]), (1, [1, 2])])
def test_a_first_axis_is_a_batch_only_if_its_rows_stay_apart(axis, frame, tmp_path):
    model = parse(
        f"""g (float[3,2] x) => (float[3,2] y) <float[2,2] w = {{1, -2, 3, 1}}>
        {{ t = MatMul(x, w) y = Softmax <axis = {axis}> (t) }}""",
        x="INT4",
    )
    assert built(model, tmp_path).json["ports"][0]["shape"] == frame


THRESHOLDS = "float[3,1] t = {0.5, 1.5, 2.5}"


@pytest.mark.parametrize(
    ("reader", "width", "expected"),
    [("Conv(a, k)", 3, [2, 2, 2]), ("Conv(a, k)", 5, [2] * 5), ("MatMul(a, m)", 3, [1, 1, 1])],
)
def test_the_channel_axis_of_rank_3_thresholds(reader, width, expected, tmp_path):
    model = parse(f"""g (float[1,3,{width}] x) => (float[1,p,n] y)
        <{THRESHOLDS}, float[1,3,1] k = {{1, 1, 0}}, float[3,1] m = {{0, 1, 1}}>
        {{ a = q.MultiThreshold <out_dtype = "BINARY"> (x, t) y = {reader} }}""")
    assert_builds_to(model, np.full((1, 3, width), 2, np.float32), expected, tmp_path)


def test_thresholds_that_fit_both_axes_are_asked_about(tmp_path):
    model = parse(f"""g (float[1,3,3] x) => (float[1,9] y) <{THRESHOLDS}>
        {{ a = q.MultiThreshold <out_dtype = "BINARY"> (x, t) y = Flatten(a) }}""")
    outcome = build(model, tmp_path)
    assert (outcome.status, "NCW or NWC" in outcome.json["fix"]) == (2, True)


@pytest.mark.parametrize("width", [3, 5])
def test_the_checker_reads_rank_3_thresholds_as_finn_does(width, corpus):
    pair = [corpus / "cases/multithreshold_rank3" / f"{s}{width}.onnx" for s in ("before", "after")]
    assert leeboard.check(*pair, allow=("io-names", "datatypes", "rounding"), execute=True) == []


@pytest.mark.needs("g++", "verilator")
def test_infinite_inputs(tmp_path):
    net = Net()
    x = net.op("Max", net.op("Min", net.input((1, 2)), [[1, 7]]), [[0, 2]])
    model = net.model(net.op("MatMul", net.quant(x, 3, 1, signed=False), np.eye(2)))
    built(model, tmp_path, samples={"x": np.array([[np.inf] * 2, [-np.inf] * 2])})
    for backend in ("python", "cppsim", "rtlsim"):
        assert run(tmp_path, "--backend", backend)[0][0].tolist() == [[1, 7], [0, 2]]


@pytest.mark.parametrize("datatype", ["FIXED<8,4>", "FLOAT16", "INT64"])
@pytest.mark.parametrize("function", ["Relu", "Abs"])
def test_an_input_that_no_stream_can_carry_enters_as_float32(datatype, function, tmp_path):
    net = Net(1)
    model = net.model(
        net.dense(net.quant(net.op(function, net.input((1, 3), datatype)), 4, 2.0), 2)
    )
    samples = {"x0": np.arange(-7, 8, dtype=np.float32).reshape(5, 1, 3)}
    assert built(model, tmp_path, samples=samples).json["ports"][0]["datatype"] == "FLOAT32"
    np.testing.assert_equal(run(tmp_path)[0], qonnx_outputs(model, samples))


def test_a_declared_input_enters_as_its_integers(tmp_path):
    net = Net(2)
    model = net.model(net.conv(net.quant(net.input((1, 3, 4, 4)), 8, 1 / 100), 2))
    x = RNG.integers(0, 256, (3, 3, 4, 4)).astype(np.float32) / 256
    (expected,) = qonnx_outputs(model, {"x0": x[:, np.newaxis]})
    flags = "--input-datatype", "UINT8", "--input-scale", 1 / 256
    port = assert_builds_to(model, x, expected, tmp_path, *flags).json["ports"][0]
    wanted = {"direction": "input", "datatype": "UINT8", "shape": [1, 4, 4, 3], "width_bits": 8}
    assert port == {"name": "s_axis_0", **wanted}


@pytest.mark.parametrize(("annotated", "status"), [("b", 0), ("w", 2)])
def test_a_stale_datatype_matters_only_on_weights(annotated, status, tmp_path):
    text = """g (float[1,2] x) => (float[1,1] y) <float[2,1] w = {1, 9}, float b = {0.5}>
        { t = MatMul(x, w) y = Add(t, b) }"""
    assert build(parse(text, x="INT4", **{annotated: "INT4"}), tmp_path).status == status
