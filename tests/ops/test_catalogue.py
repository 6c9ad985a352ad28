"""Names of one op have one kind, and different ops have different kinds."""

import pytest

from leeboard.graph.frozen import FrozenNode
from leeboard.ops.catalogue import kind
from leeboard.ops.registry import CHANNELS_LAST_DOMAIN, HARDWARE_DOMAIN, QONNX_DOMAIN
from tests.invariants.checking import faults


@pytest.mark.parametrize(
    ("domain", "op_type", "expected"),
    [
        (HARDWARE_DOMAIN, "ElementwiseMul_hls", "ElementwiseMul"),
        (HARDWARE_DOMAIN, "ElementwiseSub", "ElementwiseSub"),
        (HARDWARE_DOMAIN, "Squeeze_hls", "HWSqueeze"),
        (HARDWARE_DOMAIN, "MatrixVectorActivation", "MVAU"),
        (HARDWARE_DOMAIN, "ReplicateStream_hls", "DuplicateStreams"),
        (CHANNELS_LAST_DOMAIN, "Conv", "ConvNHWC"),
        (CHANNELS_LAST_DOMAIN, "BatchNormalization", "BatchNormalizationNHWC"),
        (CHANNELS_LAST_DOMAIN, "MaxPool", "MaxPoolNHWC"),
        (QONNX_DOMAIN, "IntQuant", "Quant"),
    ],
)
def test_kinds(domain, op_type, expected):
    assert kind(FrozenNode(op_type, (), (), {}, domain)) == expected


def test_a_sum_that_becomes_a_product_is_noticed():
    text = """# a: INT4
    # b: INT4
    g (float[1,4] a, float[1,4] b) => (float[1,4] y) {
        y = finn.Elementwise%s<lhs_dtype="INT4", rhs_dtype="INT4", out_dtype="INT8",
            lhs_shape=[1,4], rhs_shape=[1,4], out_shape=[1,4]>(a, b)
    }"""
    assert faults(text % "Add", text % "Mul", execute=True) == [("value-change", "y")]
