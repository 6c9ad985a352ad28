"""Our ops beside those of the installed finn-plus, so that its next release shows what differs."""

import inspect
import re

import numpy as np
import pytest
from onnx import helper

from leeboard.graph.bridges import freeze
from leeboard.invariants.snapshot import Snapshot
from leeboard.ops.base import Attribute, UnsupportedOpError
from leeboard.ops.registry import HARDWARE_DOMAIN, base_op_type, custom_op, op_class
from tests.hooks.finn_plus import finn
from tests.layers import random_values
from tests.ops.support import one_node

pytestmark = pytest.mark.filterwarnings("ignore")

# How a layer is built, placed, simulated or reported, which changes no stream and no value.
BUILD_ONLY = """
    backend preferred_impl_style impl_style code_gen_dir_ipgen code_gen_dir_cppsim ipgen_path
    ip_path ip_vlnv executable_path exec_mode cycles_rtlsim cycles_estimate rtlsim_trace rtlsim_so
    res_estimate res_synth res_hls hls_style timeout_value gen_top_module cpp_interface slr mem_port
    partition_id device_id inFIFODepths outFIFODepths output_hook bodies mlo_max_iter address_offset
    ram_style ram_style_thresholds ram_style_mask mac_resource runtime_writeable_weights
    pumpedMemory pumpedCompute original_node_name original_simd
"""
# What else each op has that we do not read: it is built differently, or said twice, or unmodelled.
UNREAD = {
    "CheckSum": "words_per_frame items_per_word",
    "ConvolutionInputGenerator": "is1D dynamic_mode M",
    "DNNContainer": "body io_map",
    "Elementwise": "mem_mode",
    "FINNLoop": "body iteration inputDataType outputDataType iteration_context_path mem_type",
    "FMPadding": "dynamic_mode",
    "HWSoftmax": "NumChannels",
    "IODMA": "intfWidth burstMode direction intfName",
    "Lookup": "NumEmbeddings",
    "MVAU": "TH",
    "NodeContainer": "multi_dnn_type pblock tuser_width",
    "OuterShuffle": "transpose_out_shape loop_coeffs NumChannels",
    "PWPolyF": "func K degree",
    "PWPolyFunction": "func K degree",
    "Pool": "AccumBits",
    "Requant": "mem_mode",
    "ScaledDotProductAttention": """AType AccQKMatMul OutQKMatMul AccAVMatMul OutAVMatMul
        AccASoftmax""",
    "SelectToken": "DataType ImgDim CropNorth CropSouth CropWest CropEast",
    "Shuffle": "transpose_out_shape NumChannels",
    "Squeeze": "axes",
    "StreamingDataflowPartition": "instance_name return_full_exec_context network_connections",
    "StreamingFIFO": "depth_monitor debug_log_path fifo_id",
    "TLastMarker": """normal_shape dataType NumIters DynIters Direction StreamWidth ElemWidth
        Protocol""",
    "Thresholding": "mem_mode depth_trigger_uram depth_trigger_bram uniform_thres deep_pipeline",
    "Unsqueeze": "axes",
    "VVAU": "mem_mode",
}
# Read by a name that the op puts together.
COMPOSED = {
    "HWWhere": r"(Cond|X|Y)(Shape|Rank)",
    "ScaledDotProductAttention": r"[QKVMO]Type|(Bias)?Act(QKMatMul|ASoftmax|AVMatMul)",
}


def their_ops():
    """Domain, op type and attributes, each of which is (type, required, default...)."""
    for folder in ("general", "fpgadataflow", "fpgadataflow.hls", "fpgadataflow.rtl"):
        for op_type, kind in finn(f"custom_op.{folder}").custom_op.items():
            op = kind.__new__(kind)  # some read their attributes as they are made
            op.onnx_node, op.bodies = helper.make_node(op_type, [], [], num=2, heads=2), 0
            yield f"finn.custom_op.{folder}", op_type, op.get_nodeattr_types()


def our_attributes(domain, op_type):
    fields = inspect.getmembers_static(op_class(domain, op_type))
    return [field for _, field in fields if isinstance(field, Attribute)]


def test_every_op_is_known():
    ops = [(domain, op_type) for domain, op_type, _ in their_ops()]
    assert len(ops) > 100
    assert [op for op in ops if op_class(*op) is None] == []


def test_every_attribute_is_read_or_known_not_to_matter():
    unknown = set()
    for domain, op_type, theirs in their_ops():
        name = re.sub(r"(?<=^Elementwise).*", "", base_op_type(op_type))
        read = {each for a in our_attributes(domain, op_type) for each in (a.name, a.older)}
        rest = theirs.keys() - read - {*BUILD_ONLY.split(), *UNREAD.get(name, "").split()}
        unknown |= {(name, key) for key in rest if not re.fullmatch(COMPOSED.get(name, ""), key)}
    assert unknown == set()


def test_we_need_no_attribute_that_they_lack_and_share_their_defaults():
    # Each of these is read only by the nodes that have it, or changes no stream.
    excused = {"direction", "ram_style", "resType", "mem_mode"}
    differences = set()
    for domain, op_type, theirs in their_ops():
        for ours in our_attributes(domain, op_type):
            entry = theirs.get(ours.name) or theirs.get(ours.older)
            if entry is None:
                agrees = ours.default is not None or op_type.startswith("StreamingConcat")
            else:
                _, required, default, *_ = entry
                agrees = required or (
                    ours.default is not None and ours.convert(ours.default) == ours.convert(default)
                )
            if not agrees and ours.name not in excused:
                differences.add((op_type, ours.name))
    assert differences == {("SelectToken_rtl", "numInputVectors")}  # from Crop, and unused


def assert_alike(op_type, attrs, constants=(), outputs=1, inputs=1, values=True):
    """Both read the same streams from a node, and compute the same values."""
    rng = np.random.default_rng(0)
    domain = HARDWARE_DOMAIN + ".rtl" * op_type.endswith("_rtl")
    model, _ = one_node(domain, op_type, [0] * inputs, **attrs)
    streams = custom_op(freeze(model).graph.nodes[0]).in_streams
    arrays = [random_values(rng, stream.datatype, stream.shape) for stream in streams]
    model, feed = one_node(domain, op_type, arrays, constants, **attrs)
    node = model.graph.node[0]
    node.output.extend(f"y{n}" for n in range(1, outputs))
    snapshot = Snapshot(freeze(model))
    assert not snapshot.main.invalid
    ours = custom_op(snapshot.graph.nodes[0])
    theirs = finn(domain.removeprefix("finn.")).custom_op[op_type](node)
    for side, streams in (("input", ours.in_streams), ("output", ours.out_streams)):
        for n, stream in enumerate(streams):
            folded = getattr(theirs, f"get_folded_{side}_shape")(n)
            element = getattr(theirs, f"get_{side}_datatype")(n)
            assert (stream.size, stream.lanes) == (np.prod(folded), folded[-1]), (side, n)
            assert stream.datatype.name == element.name, (side, n)
    feed |= {f"c{n}": np.asarray(array, np.float32) for n, array in enumerate(constants)}
    if not values:
        with pytest.raises(UnsupportedOpError, match="not modelled"):
            ours.execute(list(feed.values()))
        return
    results = ours.execute(list(feed.values()))
    context = feed | {name: np.zeros_like(each) for name, each in zip(node.output, results)}
    theirs.execute_node(context, model.graph)
    for name, result in zip(node.output, results, strict=True):
        assert snapshot.main.derived[name].shape == result.shape
        np.testing.assert_allclose(result.ravel(), context[name].ravel(), rtol=1e-5, atol=1e-5)


INT4 = {"inputDataType": "INT4"}
VECTORS = {"dtype": "INT4", "num_elems": 6, "num_inputs": [5]}
TOKENS = INT4 | {"NumTokens": 5, "NumChannels": 4, "SIMD": 2}
VIEW = {"inp_dtype": "INT4", "out_dtype": "INT4", "PE": 2}
POOL = {"Channels": 4, "PE": 2, "KernelSize": [2, 3], "OutImgDims": [2, 2], "InputDataType": "INT4"}
ATTENTION = {"QKDim": 4, "QLen": 3, "VDim": 6, "KVLen": 3, "Heads": 2, "EmbFold": 2, "SeqFold": 3}
ATTENTION |= {"QType": "INT2", "KType": "INT3", "VType": "INT4", "OType": "INT4", "MType": "BINARY"}
STAGES = {f"Act{stage}": "thresholds" for stage in ("QKMatMul", "ASoftmax", "AVMatMul")}
STAGES |= {"BiasActQKMatMul": -2.0, "BiasActAVMatMul": -1.0, "DequantSoftmax": 0.7}
TABLES = [[[-3, 0, 2]], [[0.11, 0.37, 0.71]], [[-4, 5]]]
LAYERS = [
    (
        "StreamingDataWidthConverter",
        {
            "inShape": [1, 2, 4],
            "outShape": [1, 8],
            "inWidth": 8,
            "outWidth": 32,
            "dataType": "INT4",
        },
        {},
    ),
    (
        "MVAU",
        INT4
        | {"MW": 4, "MH": 6, "SIMD": 2, "PE": 3, "numInputVectors": [1, 2, 5], "noActivation": 1}
        | {"weightDataType": "INT3", "outputDataType": "INT16", "mem_mode": "dynamic"},
        {},
    ),
    ("Pool", POOL | {"Function": "AccPool", "OutputDataType": "INT8"}, {}),
    ("Pool", POOL | {"Function": "AvgPool", "OutputDataType": "FLOAT32"}, {}),
    (
        "InnerShuffle",
        {"in_shape": [1, 24], "transpose_in_shape": [2, 4, 3], "data_type": "INT4", "SIMD": 2},
        {},
    ),
    ("Reshape_rtl", {"inp_shape": [3, 4], "out_shape": [2, 6], "dtype": "INT4", "PE": 2}, {}),
    ("Squeeze", VIEW | {"inp_shape": [1, 3, 4], "out_shape": [3, 4], "axes": [0]}, {}),
    ("Unsqueeze", VIEW | {"inp_shape": [3, 4], "out_shape": [3, 1, 4], "axes": [1]}, {}),
    ("ReplicateStream", VECTORS | {"num": 3, "PE": 2}, {"outputs": 3}),
    ("SplitMultiHeads", VECTORS | {"heads": 3, "packed": 0}, {"outputs": 3}),
    ("MergeMultiHeads", VECTORS | {"heads": 3, "packed": 0, "squeezed": 0}, {"inputs": 3}),
    ("SelectToken", TOKENS | {"TokenIndex": -2}, {}),
    ("Pad1D", TOKENS | {"PadLeft": 2}, {"constants": [[[[1, 2, 3, 4]]]]}),
    ("Pad1D", TOKENS | {"PadRight": 1}, {"constants": [np.zeros((1, 1, 4)), np.ones((1, 1, 4))]}),
    ("HWWhere", INT4 | {"Shape": [3, 4], "CondShape": [3, 1], "YRank": 0, "PE": 2}, {}),
    ("ScaledDotProductAttention", ATTENTION | {"mask_mode": "none"}, {}),
    (
        "ScaledDotProductAttention",
        ATTENTION | STAGES | {"mask_mode": "causal"},
        {"constants": TABLES},
    ),
    (
        "ScaledDotProductAttention",
        ATTENTION | STAGES | {"mask_mode": "const"},
        {"constants": [np.eye(3), *TABLES]},
    ),
    (
        "PWPolyF",
        {"func": "gelu", "PE": 2, "NumChannels": 4}
        | {"inputDataType": "FLOAT32", "outputDataType": "FLOAT32"},
        {"values": False},
    ),
    (
        "RemoveDataPath_rtl",
        {"normal_shape": [1, 6], "folded_shape": [1, 2, 3], "dataType": "INT4"},
        {"values": False},
    ),
]


@pytest.mark.parametrize(("op_type", "attrs", "options"), LAYERS, ids=[each[0] for each in LAYERS])
def test_streams_and_values(op_type, attrs, options):
    assert_alike(op_type, attrs, **options)
