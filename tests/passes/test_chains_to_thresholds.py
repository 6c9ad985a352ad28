import pytest

from leeboard.graph.annotations import declared_layout
from leeboard.invariants.examples import parse_model
from leeboard.passes.streamline.chains_to_thresholds import ChainsToThresholds
from tests.passes.graphs import after


@pytest.mark.parametrize(
    ("scale", "layout", "reads", "kept"),
    [
        ("float s = {0.5}", "NHWC", "NHWC", True),
        ("float s = {0.5}", "NCHW", "NCHW", True),
        ("float[2] s = {0.5, 2}", "NHWC", "NHWC", True),
        ("float[2] s = {0.5, 2}", "NCHW", "NHWC", False),
    ],
)
def test_thresholds_agree_with_the_layout_of_their_input(scale, layout, reads, kept):
    model = parse_model(f"""
        # x: INT4 {layout}
        # y: UINT2 {layout}
        g (float[1,2,2,2] x) => (float[1,2,2,2] y)
        <{scale}, float[1,3] k = {{0, 1, 2.5}}, float[1,2,2,2] t> {{
          t = Mul(x, s)
          y = qonnx.MultiThreshold <out_dtype = "UINT2", data_layout = "{layout}"> (t, k)
        }}""")
    graph = after(model, ChainsToThresholds()).model.graph
    assert [node.attrs["data_layout"] for node in graph.nodes] == [reads]
    assert declared_layout(graph, "x") == (tuple(layout) if kept else None)


def test_a_threshold_that_is_always_reached_becomes_an_offset():
    model = parse_model("""
        # x: BINARY
        # y: BINARY
        g (float[1,2] x) => (float[1,2] y) <float[1,1] k = {-0.25}>
        { y = qonnx.MultiThreshold <out_dtype = "BINARY", data_layout = "NC"> (x, k) }""")
    (node,) = after(model, ChainsToThresholds()).model.graph.nodes
    assert node.attrs["out_bias"] == 1
