"""The rules on links between hardware layers."""

import pytest

import leeboard
from leeboard.graph.bridges import freeze
from leeboard.hardware.design import read_design
from leeboard.hardware.sizing.simulator import simulate
from leeboard.invariants.examples import parse_model
from leeboard.invariants.rules.fifo_deadlock import FifoDeadlock
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot
from tests.fifo.networks import edited, random_network, residual, sized, wired, with_fifos
from tests.soundness.support import flaws


def chain(*layers, shape="1,8"):
    names = ["x", *(f"t{n}" for n in range(1, len(layers))), "y"]
    body = "\n".join(
        f"{out} = finn.{op}({read})" for op, read, out in zip(layers, names, names[1:])
    )
    rank = ",".join("?" * len(shape.split(",")))
    return f"g (float[{shape}] x) => (float[{rank}] y) {{\n{body}\n}}"


def copy(pe, kind="INT4"):
    attrs = f'NumChannels=8, NumOutputStreams=1, PE={pe}, inputDataType="{kind}"'
    return f"DuplicateStreams_Batch<{attrs}>"


def converter(bits_in, bits_out):
    widths = f"inWidth={bits_in}, outWidth={bits_out}"
    return f'StreamingDataWidthConverter<shape=[1,8], {widths}, dataType="INT4">'


def test_widths_may_differ_until_converters_are_in():
    assert flaws(chain(copy(2), copy(4))) == []
    assert flaws(chain(copy(2), converter(8, 16), copy(4))) == []
    assert flaws(chain(copy(2), converter(8, 32), copy(4))) == [("stream-width", "error", "t2")]
    assert flaws(chain(copy(2), converter(8, 16), copy(4), copy(1))) == [
        ("stream-width", "error", "t3")
    ]


def test_a_fifo_with_the_wrong_number_of_beats():
    fifo = 'StreamingFIFO<depth=2, folded_shape=[1,2,2], normal_shape=[1,8], dataType="INT4">'
    assert flaws(chain(copy(2), fifo)) == [("stream-width", "error", "y")]


def test_equal_widths_with_other_meanings():
    assert ("stream-datatype", "error", "t1") in flaws(chain(copy(2, "UINT4"), copy(2, "INT4")))


def test_folding_lists_the_legal_values():
    (finding,) = (each for each in leeboard.check(parse_model(chain(copy(3)))) if each.fix)
    assert (finding.rule, finding.fix) == ("folding", "choose PE from 1, 2, 4, 8")


@pytest.mark.parametrize(
    ("depthwise", "simd", "right"), [(1, 2, True), (1, 1, False), (0, 2, False)]
)
def test_the_order_of_a_window(depthwise, simd, right):
    types = 'inputDataType="INT4", outputDataType="INT4"'
    window = f"""ConvolutionInputGenerator<ConvKernelDim=[2,2], IFMDim=[2,2], OFMDim=[1,1],
        IFMChannels=4, SIMD={simd}, depthwise={depthwise}, {types}>"""
    regroup = converter(4 * simd, 8).replace("[1,8]", "[1,1,1,16]")
    pool = """Pool<Channels=4, PE=2, KernelSize=[2,2], OutImgDims=[1,1], Function="MaxPool",
        InputDataType="INT4", OutputDataType="INT4">"""
    found = flaws(chain(window, regroup, pool, shape="1,2,2,4"))
    assert found == ([] if right else [("stream-width", "warning", "t2")])


def deadlocks(model):
    return list(FifoDeadlock().flaws(Snapshot(model)))


def stalls_in_simulation(model):
    return simulate(read_design(model)).cycles_per_frame is None


def test_a_bypass_is_flagged_only_where_the_simulator_deadlocks():
    model = wired(residual((6, 16, 4)))
    bypass = model.graph.nodes[0].outputs[0]
    assert deadlocks(model) == []
    flagged = {}
    for depth in (1, 30, 50, 60, 64, 68, 72, 80):
        trial = with_fifos(model, {bypass: depth})
        flagged[depth] = bool(deadlocks(trial))
        assert not flagged[depth] or stalls_in_simulation(trial)
    assert flagged[50]
    assert not flagged[80]


@pytest.mark.parametrize("seed", range(12))
def test_minimal_depths_are_never_flagged(seed):
    _, model = sized(random_network(seed))
    assert deadlocks(model) == []
    for fifo in (node for node in model.graph.nodes if node.op_type.startswith("StreamingFIFO")):
        shallow = edited(model, fifo.name, depth=1)
        assert not deadlocks(shallow) or stalls_in_simulation(shallow)


def test_fifos_that_nothing_has_sized_yet_give_a_warning():
    (finding,) = deadlocks(with_fifos(wired(residual((6, 16, 4))), None))
    assert finding.severity == "warning"


PARENT = """g (float[1,8] x) => (int64[1,1] y) {
    # x: INT4
    y = finn.StreamingDataflowPartition<model="moved.onnx">(x)
}"""
PARTITION = """g (float[1,8] a) => (int64[1,1] b) {
    # a: INT4
    b = finn.LabelSelect<Labels=8, K=1, inputDataType="INT4">(a)
}"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", []),
        ("int64", "float", [("b", "float32", "int64")]),
        ("[1,8]", "[1,4]", [("a", "[1, 4]", "[1, 8]")]),
        ("INT4", "UINT4", [("a", "UINT4", "INT4")]),
        (">(x)", ">(x, x)", [(None, None, None)]),
    ],
)
def test_a_partition_against_its_parent(old, new, expected):
    texts = PARENT.replace(old, new), PARTITION
    found = check_partition(*(Snapshot(freeze(parse_model(text))) for text in texts))
    assert [(each.tensor, each.before, each.after) for each in found] == expected


def fifo(lanes):
    return f'StreamingFIFO<depth=2, folded_shape=[1,{8 // lanes},{lanes}], dataType="INT4">'


@pytest.mark.parametrize("lanes", [2, 4])
def test_a_fifo_does_not_make_an_old_misfit_new(lanes):
    before = chain(fifo(2), copy(2), copy(4))
    assert flaws(before) == [("stream-width", "error", "t2")]
    assert flaws(chain(fifo(2), copy(2), fifo(lanes), copy(4)), before) == []


def test_the_first_fifo_is_blamed_only_for_a_misfit_of_its_own():
    assert flaws(chain(copy(2), fifo(2), copy(4)), chain(copy(2), copy(4))) == []
    assert flaws(chain(copy(2), fifo(4), copy(2)), chain(copy(2), copy(2))) != []
    half_done = chain(copy(2), converter(8, 16), copy(4), copy(1))
    assert flaws(half_done, chain(copy(2), copy(4), copy(1))) == [("stream-width", "error", "t3")]


def test_a_link_that_no_longer_fits():
    after = chain(copy(2), copy(4))
    assert flaws(after, chain(copy(2), copy(2))) == [("stream-width", "warning", "t1")]
    assert flaws(after, chain(copy(2), copy(2)), ["folding"]) == []
    assert flaws(after, chain(copy(2), copy(8))) == []
    converted = chain(copy(2), converter(8, 16), copy(4))
    assert flaws(after, converted) == [("stream-width", "error", "t1")]


def test_a_fork_needs_an_output_for_each_stream():
    fork = copy(2).replace("Streams=1", "Streams=2")
    assert flaws(chain(fork)) == [("invalid-node", "error", "y")]


def test_weights_that_were_left_transposed():
    text = """g (float[1,2] x) => (float[1,3] y) <float[%s] w = {1, 1, 1, 1, 1, 1}> {
        y = finn.MVAU<MW=2, MH=3, noActivation=1, inputDataType="INT4", weightDataType="INT2",
            outputDataType="INT8">(x, w)
    }"""
    assert flaws(text % "2,3") == []
    assert flaws(text % "3,2") == [("invalid-node", "error", "y")]


@pytest.mark.parametrize(("bits", "fits"), [(6, True), (5, False)])
def test_the_accumulator_of_an_average(bits, fits):
    pool = f"""Pool<Channels=2, KernelSize=[2,2], OutImgDims=[1,1], Function="QuantAvgPool",
        Size=2, AccumBits={bits}, InputDataType="UINT4", OutputDataType="UINT4">"""
    found = flaws(chain(pool, shape="1,1,1,8"))
    assert found == ([] if fits else [("accumulator-too-narrow", "error", "y")])


def test_a_fork_that_fitted_only_one_reader_is_no_news():
    text = f"""g (float[1,8] x) => (float[1,8] y, float[1,8] z) {{
        t = finn.{copy(2)}(x)  y = finn.{copy(2)}(t)  z = finn.{copy("%d")}(t)
    }}"""
    fitting, misfitting, renamed = text % 2, text % 4, (text % 4).replace("g (", "h (")
    assert leeboard.check(parse_model(misfitting), parse_model(renamed)) == []
    (finding,) = leeboard.check(parse_model(fitting), parse_model(misfitting))
    assert finding.rule == "stream-width"
