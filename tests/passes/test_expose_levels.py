import pytest

from leeboard.invariants.examples import parse_model
from leeboard.passes.streamline.expose_levels import ExposeLevels
from tests.passes.graphs import after


@pytest.mark.parametrize(("datatype", "is_split"), [("INT6", True), ("FLOAT32", False)])
def test_a_trunc_that_does_not_clip_has_levels_only_if_its_input_is_bounded(datatype, is_split):
    model = parse_model(f"""
        # x: {datatype}
        g (float[1,2] x) => (float[1,2] y)
        <float s = {{1}}, float z = {{0}}, float wide = {{6}}, float bits = {{4}}>
        {{ y = qonnx.Trunc <rounding_mode = "FLOOR"> (x, s, z, wide, bits) }}""")
    nodes = after(model, ExposeLevels()).model.graph.nodes
    assert ("Quant" in [node.op_type for node in nodes]) == is_split
