"""Every qonnx op against qonnx's own executor, bit for bit."""

import numpy as np
import onnx
import pytest

from leeboard.graph.bridges import freeze
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Executor
from leeboard.ops.base import InvalidNodeError, UnsupportedOpError
from leeboard.ops.registry import CHANNELS_LAST_DOMAIN, QONNX_DOMAIN, op_class
from tests.ops.support import one_node, run, run_in_qonnx

RNG = np.random.default_rng(0)
MODES = ("ROUND", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "HALF_DOWN")
# Quarters land on every kind of tie.
TIES = np.arange(-48, 48).reshape(1, 4, 4, 6) / 4
IMAGE = RNG.integers(-8, 8, (1, 7, 6, 4))
PER_CHANNEL = np.array([0.5, 0.3, 1, 2]).reshape(4, 1, 1)


def agree(op_type, inputs, constants=(), domain=QONNX_DOMAIN, **attrs):
    model, feed = one_node(domain, op_type, inputs, constants, **attrs)
    ours = run(model, feed)
    np.testing.assert_array_equal(ours, run_in_qonnx(model, feed, ours.shape))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("signed", "narrow"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_quant(mode, signed, narrow):
    for settings in ([PER_CHANNEL, 0, 4], [0.5, 3, 3], [1, 0, 1]):
        agree("Quant", [TIES], settings, signed=signed, narrow=narrow, rounding_mode=mode)


def test_bipolar_quant():
    agree("BipolarQuant", [TIES], [PER_CHANNEL])


@pytest.mark.parametrize("mode", ["ROUND", "FLOOR", "CEIL"])
def test_both_versions_of_trunc(mode):
    agree("Trunc", [TIES], [0.25, 2, 8, 5], rounding_mode=mode)
    agree("Trunc", [TIES], [0.25, 0, 8, 1.0, 4], version=2, rounding_mode=mode, signed=1)


@pytest.mark.parametrize("steps", [1, 3, 40])
@pytest.mark.parametrize(
    ("shape", "layout", "rows"),
    [((2, 4), "", 4), ((1, 3, 4), "", 4), ((1, 4, 2, 3), "NCHW", 4), ((1, 2, 3, 4), "NHWC", 1)],
)
def test_multithreshold_with_unsorted_rows(shape, layout, rows, steps):
    table = RNG.integers(-8, 8, (rows, steps))
    attrs = {"out_dtype": "INT8", "out_scale": 2.0, "out_bias": -3.0, "data_layout": layout}
    agree("MultiThreshold", [RNG.integers(-8, 8, shape)], [table], **attrs)


@pytest.mark.parametrize("stride", [[1, 1], [2, 3]])
@pytest.mark.parametrize("dilations", [[1, 1], [2, 1]])
def test_im2col(stride, dilations):
    attrs = {"kernel_size": [3, 2], "pad_amount": [1, 0, 2, 1], "input_shape": str(IMAGE.shape)}
    agree("Im2Col", [IMAGE], stride=stride, dilations=dilations, pad_value=1, **attrs)


def test_xnor_popcount():
    agree("XnorPopcountMatMul", [RNG.integers(0, 2, (2, 3, 9))], [RNG.integers(0, 2, (9, 5))])


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_max_pool_nhwc(ceil_mode):
    attrs = {"kernel_shape": [2, 3], "strides": [2, 2], "pads": [0, 1, 0, 1]}
    agree("MaxPoolNHWC", [IMAGE], ceil_mode=ceil_mode, **attrs)


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("obits", [2, 4, 12])
def test_quant_average_pool(layout, obits):
    attrs = {"kernel": 3, "stride": 2, "ibits": 4, "signed": 1}
    agree("QuantAvgPool2d", [IMAGE], obits=obits, data_layout=layout, **attrs)


@pytest.mark.parametrize("settings", [[1, 4, 3, 7, 448], [0.3, 2, 1, 1, 100], [2, 5, 2, 15, 9]])
@pytest.mark.parametrize(("saturation", "has_inf"), [(1, 0), (0, 0), (0, 1)])
def test_float_quant(settings, saturation, has_inf):
    values = RNG.normal(size=(4, 64)) * 10.0 ** RNG.integers(-4, 4, (4, 64))
    attrs = {"has_nan": 1, "has_subnormal": 1, "has_inf": has_inf, "saturation": saturation}
    agree("FloatQuant", [values], settings, **attrs)


def test_debug_marker():
    agree("DebugMarker", [IMAGE], export_debug_name="probe")


@pytest.mark.parametrize(
    ("op_type", "constants", "attrs"),
    [
        ("Conv", [(6, 3, 2, 2), (6,)], {"kernel_shape": [3, 2], "group": 2, "pads": [1, 0, 1, 0]}),
        ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 1]}),
        ("BatchNormalization", [(4,)] * 4, {"epsilon": 1e-3}),
    ],
)
def test_channels_last(op_type, constants, attrs):
    arrays = [RNG.integers(1, 5, shape) for shape in constants]
    agree(op_type, [IMAGE], arrays, domain=CHANNELS_LAST_DOMAIN, version=14, **attrs)


def test_every_op_of_qonnx_is_known():
    from qonnx.custom_op import general

    names = {name.partition("_v")[0] for name in general.__all__}
    assert len(names) > 10
    assert [name for name in names if op_class(QONNX_DOMAIN, name) is None] == []


def partition(path):
    model, feed = one_node(QONNX_DOMAIN, "GenericPartition", [TIES], model=str(path))
    return model, lambda: Executor(freeze(model)).run(feed)["y"]


def test_a_partition_runs_its_model(tmp_path):
    onnx.save(one_node("", "Relu", [TIES])[0], tmp_path / "part.onnx")
    np.testing.assert_array_equal(partition(tmp_path / "part.onnx")[1](), np.maximum(TIES, 0))


def test_a_partition_whose_model_moved_is_unsupported_not_invalid(tmp_path):
    with pytest.raises(UnsupportedOpError, match="is not there"):
        partition(tmp_path / "gone.onnx")[1]()


def test_a_partition_that_contains_itself_is_invalid(tmp_path):
    model, execute = partition(tmp_path / "self.onnx")
    onnx.save(model, tmp_path / "self.onnx")
    with pytest.raises(InvalidNodeError, match="contains itself"):
        execute()


def test_thresholds_for_another_axis_are_invalid():
    attrs = {"out_dtype": "BINARY", "data_layout": "NCHW"}
    model, _ = one_node(QONNX_DOMAIN, "MultiThreshold", [IMAGE], [np.zeros((4, 1))], **attrs)
    (error,) = Snapshot(freeze(model)).main.invalid.values()
    assert "4 rows of thresholds" in error.problem
