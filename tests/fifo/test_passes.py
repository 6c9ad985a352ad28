from dataclasses import dataclass, replace

import numpy as np
import pytest

from leeboard.graph.annotations import declared_datatype
from leeboard.graph.from_ir import value_type
from leeboard.hardware.design import read_design
from leeboard.hardware.sizing import CERTIFICATE_KEY
from leeboard.invariants import DriftError
from leeboard.invariants.examples import parse_model
from leeboard.passes import PassManager
from leeboard.passes.fifo.insert_dwc import InsertDWC
from leeboard.passes.fifo.insert_fifo import InsertFIFO
from leeboard.passes.fifo.remove_fifo import RemoveFIFO
from leeboard.support.errors import LeeboardError
from tests.fifo.networks import Builder, Image, bursts, edited, random_network, wired
from tests.layers import evaluate, model_of, random_inputs

TOP_1 = """
g (float[1, 4] x) => (int64[1, 1] y) {
  [Select_0] y = finn.LabelSelect_hls <Labels = 4, K = 1, PE = 2, inputDataType = "INT4"> (x)
}
# x: INT4
# y: UINT2
"""


def run(model, *passes):
    manager = PassManager(model)
    manager.run(*passes)
    assert not manager.findings
    return manager.model


@pytest.mark.parametrize("seed", range(8))
def test_converters_and_fifos_wire_the_design_and_change_no_value(seed):
    before = random_network(seed)
    after = run(before, InsertDWC(), InsertFIFO())
    old, new = read_design(before), read_design(after)
    new.require_wired()
    inputs = random_inputs(old, np.random.default_rng(seed))
    expected, got = evaluate(old, inputs), evaluate(new, inputs)
    assert (after.graph.inputs, after.graph.outputs) == (before.graph.inputs, before.graph.outputs)
    assert all(np.array_equal(got[link.tensor], expected[link.tensor]) for link in old.outputs)
    assert not PassManager(after).run(InsertDWC(), InsertFIFO())
    assert run(after, RemoveFIFO()).graph.nodes == wired(before).graph.nodes


def test_the_tensor_before_an_output_fifo_keeps_both_types():
    graph = run(parse_model(TOP_1), InsertFIFO()).graph
    first, select, last = graph.nodes
    assert (first.name, last.name) == ("StreamingFIFO_rtl_0", "StreamingFIFO_rtl_1")
    assert (first.attrs["folded_shape"], first.attrs["depth"]) == ((1, 2, 2), 2)
    assert (select.outputs, last.outputs) == (("Select_0_out0",), ("y",))
    assert graph.declared["Select_0_out0"].dtype == "int64"
    assert declared_datatype(graph, "Select_0_out0") == declared_datatype(graph, "y") is not None


def test_a_pass_that_declares_that_tensor_float_is_stopped():
    @dataclass(frozen=True)
    class Faulty(InsertFIFO):
        def declare_inner(self, rewriter, inner, output):
            rewriter.declare(inner, value_type(output)._replace(dtype="float32"))

    with pytest.raises(DriftError) as raised:
        run(parse_model(TOP_1), Faulty())
    finding = raised.value.findings[0]
    assert (finding.tensor, finding.before, finding.after) == ("Select_0_out0", "int64", "float32")
    assert "test_passes.py" in finding.source


def test_a_fifo_has_its_name_whichever_others_exist():
    graph = run(parse_model(TOP_1), InsertFIFO({"x": 0, "y": 5})).graph
    assert [(n.name, n.attrs.get("depth")) for n in graph.nodes[1:]] == [("StreamingFIFO_rtl_1", 5)]
    assert len(graph.nodes) == 2


def test_an_unknown_tensor_is_refused():
    with pytest.raises(LeeboardError, match="'z' is no link"):
        run(parse_model(TOP_1), InsertFIFO({"z": 1}))


def test_host_nodes_are_left_alone():
    model = parse_model("g (float[4] x) => (float[4] y) { y = Relu(x) }")
    assert not PassManager(model).run(InsertDWC(), InsertFIFO(), RemoveFIFO())


@pytest.mark.parametrize(("pe", "simd", "shape"), [(3, 1, (1, 2, 2, 3)), (3, 4, (1, 1, 1, 12))])
def test_after_a_flatten_a_converter_takes_a_shape_that_both_ends_divide(pe, simd, shape):
    net = Builder(0)
    image = net.thresholds(Image(None, 2, 2, 3), pe=pe)
    net.dense(Image(image.tensor, 1, 1, 12), 2, simd=simd)
    model = run(model_of(net.layers), InsertDWC())
    converter = model.graph.nodes[1]
    assert (converter.name, converter.attrs["shape"]) == (
        "StreamingDataWidthConverter_rtl_0",
        shape,
    )
    read_design(model).require_wired()


def test_a_depthwise_window_gets_no_converter():
    net = Builder(0)
    net.pool(Image(None, 4, 4, 4))
    model = edited(edited(model_of(net.layers), net.layers[0].name, SIMD=2), "Pool_1", PE=1)
    with pytest.raises(LeeboardError, match="no width converter can reorder it"):
        run(model, InsertDWC())


def test_changing_the_links_drops_the_certificate():
    model = replace(wired(bursts()), metadata={CERTIFICATE_KEY: "{}"})
    assert CERTIFICATE_KEY in run(model, InsertDWC()).metadata
    assert CERTIFICATE_KEY not in run(model, InsertFIFO()).metadata
