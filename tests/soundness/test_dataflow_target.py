"""The compiler decides what goes to hardware. `--target dataflow` and the docs must agree."""

import json
import re
from pathlib import Path

import onnx
import pytest

from leeboard.graph.bridges import freeze
from leeboard.hardware.layers import layer_specs
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.targets import check_target, load_target
from leeboard.ops.catalogue import kinds_with
from leeboard.ops.registry import OWN_DOMAIN, op_class
from leeboard.ops.traits import Trait
from leeboard.passes.lower.registry import LOWERINGS
from tests.build.support import QUICK, build, host_products, op_types
from tests.passes.graphs import parse

QUANT = "q.Quant <signed = 1, narrow = 0>"
STEPS = ["qonnx_to_finn", "tidy_up", "streamline", "convert_to_hw", "create_dataflow_partition"]
WINDOW = "kernel_shape = [2, 2]"
PADDED = f"{WINDOW}, pads = [1, 1, 1, 1]"


def ints(name, *values):
    return f"{name} = Constant <value = int64[{len(values)}] {{{str(values)[1:-1].strip(',')}}}> ()"


def resize(factor, mode="nearest"):
    scales = f"f = Constant <value = float[4] {{1, 1, {factor}, {factor}}}> ()"
    return f'{scales} b = Resize <mode = "{mode}"> (a, , f)'


def sliced(start, end, axis, step=1, name="b"):
    settings = [ints(f"{name}{n}", each) for n, each in enumerate((start, end, axis, step))]
    return f"{' '.join(settings)} {name} = Slice (a, {name}0, {name}1, {name}2, {name}3)"


# Each makes `b`, of two channels, from the quantised image `a`.
OPERANDS = {"Clip": ", z, n", "Cast": None, "MultiThreshold": None}
OPERANDS |= dict.fromkeys(("Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"), ", s")
CURVES = [
    f"b = {name} (a{OPERANDS.get(name, '')})"
    for name in kinds_with(Trait.MONOTONE)
    if onnx.defs.has(name) and OPERANDS.get(name, "") is not None
]
TAKEN = [
    *CURVES,
    *(f"b = {name} (a)" for name in ("Abs", "HardSwish")),
    "e = Abs (a) b = Sqrt (e)",
    "b = LeakyRelu <alpha = -0.5> (a)",
    "e = Sigmoid (a) b = Mul (a, e)",
    "e = Tanh (a) b = Add (a, e)",
    "e = Greater (a, s) b = Where (e, a, n)",
    f"e = {QUANT} (a, n, z, n) b = Max (a, e)",
    "e = GlobalMaxPool (a) b = Add (a, e)",
    "e = MaxPool <kernel_shape = [4, 1]> (a) b = Sub (e, a)",
    f"e = GlobalMaxPool (a) {ints('f', 1, 2, 4, 4)} g = Expand (e, f) b = Mul (a, g)",
    "b = Softmax <axis = 1> (a)",
    "e = Mul (a, a) f = ReduceMean <axes = [1]> (e) g = Add (f, s) j = Sqrt (g) b = Div (a, j)",
    "e = Transpose <perm = [0, 2, 3, 1]> (a) f = Transpose <perm = [0, 2, 1, 3]> (a) "
    "g = MatMul (e, f) j = MatMul (g, e) b = Transpose <perm = [0, 3, 1, 2]> (j)",
    "b = Cast <to = 1> (a)",
    "b = Dropout (a)",
    "b = BatchNormalization (a, two, two, two, two)",
    "b = q.BipolarQuant (a, s)",
    f"b = {QUANT} (a, s, z, n)",
    'e = Constant <value = float[1,2] {0, 1}> () b = q.MultiThreshold <out_dtype = "UINT2"> (a, e)',
    "e = QuantizeLinear (a, s) b = DequantizeLinear (e, s)",
    "b = Conv <strides = [2, 1], pads = [1, 0, 0, 1]> (a, k)",
    f"b = MaxPool <{PADDED}> (a)",
    f"b = AveragePool <{WINDOW}> (a)",
    f"b = AveragePool <{PADDED}, count_include_pad = 1> (a)",
    "b = GlobalMaxPool (a)",
    "b = GlobalAveragePool (a)",
    "b = ReduceMean <axes = [2, 3]> (a)",
    f"{ints('e', -1, -2)} b = ReduceSum (a, e)",
    f"{ints('e', 0, 0, 1, 0, 0, 0, 2, 1)} b = Pad (a, e)",
    *(f"e = {QUANT} (a, n, z, n) b = {name} (a, e)" for name in ("Add", "Sub", "Mul")),
    "e, f = Split <axis = 1> (a) b = Concat <axis = 1> (f, e)",
    f"{sliced(0, 1, 1, name='e')} {sliced(1, 2, 1, name='f')} b = Concat <axis = 1> (f, e)",
    sliced(1, 3, 2),
    sliced(0, -1, -1),
    resize(2),
    "b = ReduceMean <axes = [2]> (a)",
    f"{sliced(0, 1, 1, name='e')} b = Concat <axis = 1> (e, e)",
    sliced(0, 4, 2, step=2),
    "b = ReduceMax <axes = [3]> (a)",
    f"{ints('e', 1, 3)} b = Gather <axis = 2> (a, e)",
    f"{ints('e', 0, 2, 1, 3)} b = Gather <axis = 3> (a, e)",
    resize(3, "linear"),
    "b = ConvTranspose <strides = [2, 2]> (a, k)",
    "b = Concat <axis = 2> (a, a)",
    "b = Concat <axis = 3> (a, a)",
    "b = Transpose <perm = [0, 1, 3, 2]> (a)",
    "b = MatMul (a, a)",
    "b = Softmax (a)",
    'e = SpaceToDepth <blocksize = 2> (a) b = DepthToSpace <blocksize = 2, mode = "CRD"> (e)',
    f"e = Flatten (a) {ints('f', 1, 2, 4, 4)} b = Reshape (e, f)",
    "e = Transpose <perm = [0, 2, 3, 1]> (a) b = Transpose <perm = [0, 3, 1, 2]> (e)",
    "e = Transpose <perm = [0, 2, 3, 1]> (a) f = Constant <value = float[2,2] {1, 2, 3, 4}> () "
    "g = MatMul (e, f) b = Transpose <perm = [0, 3, 1, 2]> (g)",
]
REFUSED = [
    "b = Cos (a)",
    f"f = Conv (a, k) e = {QUANT} (f, n, z, n) b = Max (a, e)",
    "e = MaxPool <kernel_shape = [4, 1]> (a) f = MaxPool <kernel_shape = [1, 4]> (a) "
    "b = Add (e, f)",
    "b = ConvTranspose (a, w)",
    "b = Conv (a, w)",
    f"b = AveragePool <{PADDED}> (a)",
    f"b = LpPool <{WINDOW}> (a)",
    f"{ints('e', 0, 0, 1, 1, 0, 0, 1, 1)} b = Pad (a, e, s)",
    f'{ints("e", 0, 0, 1, 1, 0, 0, 1, 1)} b = Pad <mode = "reflect"> (a, e)',
    f"{ints('e', 0, 0, -1, 0, 0, 0, 0, 0)} b = Pad (a, e)",
    sliced(3, 0, 3, step=-1),
    resize(1.5),
    f"{ints('e', 0, 1, 3)} b = Gather <axis = 2> (a, e)",
    resize(2, "cubic"),
    resize(0.5, "linear"),
]


def between_products(middle):
    return parse(
        f"""g (float[1,2,4,4] x) => (float[1,2,h,v] y)
        <float s = {{0.5}}, float z = {{0}}, float n = {{4}}, float[2] two = {{1, 2}},
         float[2,2,1,1] w = {{0.6, -1, 1.5, 2}}> {{
            i = {QUANT} (x, s, z, n) k = {QUANT} (w, s, z, n) c = Conv (i, k)
            a = {QUANT} (c, s, z, n) {middle} r = {QUANT} (b, s, z, n) y = Conv (r, k) }}""",
        14,
    )


def compiler_takes(model, folder):
    (folder / "c.json").write_text(json.dumps({"steps": [f"step_{name}" for name in STEPS]}))
    outcome = build(model, folder, "--config", folder / "c.json", *QUICK)
    assert outcome.status == 0 or "out of hardware" in outcome.json["error"], outcome
    return outcome.status == 0 and not host_products(folder)


def target_takes(model):
    report = check_target(Snapshot(freeze(model)), load_target("dataflow"))
    products = [row for row in report.placements if re.search("Conv|MatMul|Gemm", row.op)]
    is_refused = any(finding.severity == "error" for finding in report.findings)
    return not is_refused and all(row.place == "accelerator" for row in products)


def table():
    """The ops and the layers in the first two columns of the docs' table."""
    section = Path("docs/build.md").read_text().split("## What goes to hardware")[1]
    rows = [line.split("|") for line in section.split("\n\n")[1].splitlines()[2:]]
    ops = {name for row in rows for name in re.findall(r"`(\w+)`", row[1])}
    return ops, {name for row in rows for name in re.findall(r"[A-Z]\w+", row[2])}


@pytest.mark.parametrize("middle", TAKEN + REFUSED)
def test_the_target_and_the_compiler_agree(middle, tmp_path):
    model, expected = between_products(middle), middle in TAKEN
    assert (compiler_takes(model, tmp_path), target_takes(model)) == (expected, expected)
    if expected:
        assert set(op_types(tmp_path, "step_create_dataflow_partition")) <= table()[1]


@pytest.mark.parametrize(
    "path",
    [
        *(f"cases/{case}/model.onnx" for case in ("channels_last", "old_finn_layers")),
        *(f"networks/{name}.onnx" for name in ("ort_qoperator", "ort_qdq_int8", "tcn_pad")),
        *(f"networks/{name}.onnx" for name in ("conv_transpose", "unet_bilinear", "se_relu")),
        *(f"networks/{name}.onnx" for name in ("transformer", "hgq_jet")),
    ],
)
def test_they_agree_on_the_forms_that_exporters_write(path, corpus, tmp_path):
    assert target_takes(corpus / path) == compiler_takes(corpus / path, tmp_path)


def test_every_lowering_is_in_the_target_the_table_and_the_cases():
    # A ranking ends a network, and the opset of these cases has no Upsample.
    untried = {"TopK", "ArgMax", "Upsample"}
    # Our own ops come from streamlining, and are in no model.
    lowered = {name for name in LOWERINGS if op_class(OWN_DOMAIN, name) is None}
    assert lowered <= set(load_target("dataflow").ops) & table()[0]
    assert lowered - untried <= set(re.findall(r"= (?:q\.)?(\w+)", " ".join(TAKEN)))


def test_the_tables_of_kernels_and_modules_name_every_layer():
    named = set(re.findall(r"`(\w+)`", Path("docs/hls.md").read_text()))
    assert [op for op in layer_specs() if named.isdisjoint(op.op_types)] == []
    modules = set(re.findall(r"`(\w+)`", Path("docs/verilog.md").read_text()))
    assert {spec.folder() for spec in layer_specs().values()} <= modules


def test_the_table_names_every_layer_and_only_ops_of_the_target():
    ops, layers = table()
    assert ops <= set(load_target("dataflow").ops)
    unlisted = [op.op_types[0] for op in layer_specs() if layers.isdisjoint(op.op_types)]
    assert unlisted == ["StreamingFIFO", "StreamingDataWidthConverter"]
