"""Every pass of ours under `check_pass`. A new pass is picked up by itself."""

import pytest

from leeboard.passes.lookup import our_passes
from leeboard.testing import check_pass

# Arguments for the passes that do nothing without. Generated nodes are named n0, n1 and so on.
ARGUMENTS = {
    "SetFolding": {"attrs_by_node": {"n0": {"ram_style": "block"}}},
    "SizeLineBuffers": {"spare_words": {"y": 3}},
}

_FIFO = 'finn.StreamingFIFO <depth = 2, folded_shape = [1, 2, 1], dataType = "INT4">'

# A graph for each pass that a short run may not fire; SortNodes needs one that is not even valid.
MODELS = {
    "AbsorbSigns": """
        # x: INT4
        # w: INT3
        # t: INT8
        g (float[1,2] x) => (float[1,2] y)
        <float[2,2] w = {1, -4, 3, 2}, float[2] s = {1, -1}, float[1,2] t>
        { t = MatMul(x, w) y = Mul(t, s) }""",
    "CancelViews": f"""
        # x: INT4
        # a: INT4
        # b: INT4
        g (float[1,2] x) => (float[1,2] y) <int64[2] to = {{1, 2}}, float[1,2] a, float[1,2] b>
        {{ a = {_FIFO} (x) b = Reshape(a, to) y = {_FIFO} (b) }}""",
    "ChainsToRequantisers": """
        # x: INT16
        # y: INT12
        g (float[1,2] x) => (float[1,2] y)
        <float[2] h = {0.25, -0.125}, float s = {1}, float z = {0}, float n = {12}, float[1,2] a>
        { a = Mul(x, h) y = qonnx.Quant <signed = 1, narrow = 0> (a, s, z, n) }""",
    "ChannelsFirst": """
        g (float[1,2,2,3] x) => (float[1,3] y)
        { y = ReduceMean <axes = [1, 2], keepdims = 0> (x) }""",
    "ConvTransposeToConv": """
        g (float[1,1,3] x) => (float[1,1,5] y) <float[1,1,3] w = {1, -2, 3}>
        { y = ConvTranspose <strides = [2], pads = [1, 1]> (x, w) }""",
    "CorrectPoolShapes": """
        g (float[1,1,5] x) => (float[1,1,n] y)
        { y = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x) }""",
    "CurvesToTables": """
        # x: INT10
        # y: INT4
        g (float[1,2] x) => (float[1,2] y)
        <float[2] h = {0.25, -0.125}, float s = {1}, float z = {0}, float n = {4},
         float[1,2] a, float[1,2] b>
        { a = Mul(x, h) b = Abs(a) y = qonnx.Quant <signed = 1, narrow = 0> (b, s, z, n) }""",
    "FindNormalisations": """
        <ir_version: 8, opset_import: ["": 17, "qonnx.custom_op.general": 1]>
        g (float[2,3] x) => (float[2,3] y)
        <float[3,3] w = {1, 0, 2, -1, 3, 0, 0, 1, -2}, float[3] s = {1, -2, 0.5},
         float h = {0.25}, float z = {0}, float n = {4}, float[2,3] a, float[2,3] b, float[2,3] q>
        { a = MatMul(x, w) b = LayerNormalization(a, s)
          q = qonnx.custom_op.general.Quant <signed = 1, narrow = 0> (b, h, z, n)
          y = MatMul(q, w) }""",
    "IntegerRows": """
        # x: INT4
        # w: INT3
        # a: INT8
        g (float[1,2] x) => (float[1,2] y)
        <float[2,2] w = {1, -4, 3, 2}, float h = {0.125}, float z = {0}, float n = {4},
         float[1,2] a, float[1,2] b, float[1,2] c, float[1,2] q>
        { a = MatMul(x, w) b = Mul(a, h) c = Softmax(b)
          q = qonnx.Quant <signed = 0, narrow = 0> (c, h, z, n) y = MatMul(q, w) }""",
    "FuseThresholds": """
        # x: INT4
        g (float[1,2] x) => (float[1,1] y)
        <float[2,1] w = {1, -2}, float[1,1] t = {3}, float[1,1] a> {
          a = finn.MVAU <MW = 2, MH = 1, noActivation = 1, inputDataType = "INT4",
            weightDataType = "INT2", accDataType = "INT6", outputDataType = "INT6"> (x, w)
          y = finn.Thresholding <NumChannels = 1, inputDataType = "INT6", weightDataType = "INT6",
            outputDataType = "BINARY"> (a, t)
        }""",
    "HoistPastShuffles": """
        # y: INT3
        g (float[1,1,2,2] x) => (float[1,1,4,4] y)
        <float s = {1}, float z = {0}, float n = {3}, float[4,1,1,1] w = {1, 2, 3, 4},
         float[1,4,2,2] a, float[1,1,4,4] b> {
          a = Conv(x, w) b = DepthToSpace <blocksize = 2> (a)
          y = qonnx.Quant <signed = 1, narrow = 0> (b, s, z, n)
        }""",
    "HoistPastMoves": """
        # x: INT4
        # y: INT3
        g (float[1,2] x) => (float[2,1] y)
        <float s = {1}, float z = {0}, float n = {3}, float[1,2] a, float[2,1] b>
        { a = Abs(x) b = Transpose(a) y = qonnx.Quant <signed = 1, narrow = 0> (b, s, z, n) }""",
    "ShareThresholds": """
        # m: INT10
        # q: INT12
        # x: INT4
        g (float[1,2] x) => (float[1,2] y)
        <float[2] h = {0.25, -3}, float s = {1}, float z = {0}, float n = {12},
         float[2,2] w = {1, -4, 3, 2}, float[1,2] m, float[1,2] a, float[1,2] b, float[1,2] q> {
          m = MatMul(x, w) a = Mul(m, h) b = Abs(a)
          q = qonnx.Quant <signed = 1, narrow = 0> (b, s, z, n) y = MatMul(q, w)
        }""",
    "EinsumToMatMul": """
        g (float[2,3,4] x, float[4,2,5] z) => (float[5,2,3] y)
        { y = Einsum <equation = "bij,jbk->kbi"> (x, z) }""",
    "DropBatch": "g (float[4,2] x) => (float[4,2] y) { y = Relu(x) }",
    "DropExpands": """
        g (float[2,3] x, float[2,1] g) => (float[2,3] y) <int64[2] to = {2, 3}, float[2,3] e>
        { e = Expand(g, to) y = Mul(x, e) }""",
    "LevelScales": """
        # x: INT4
        g (float[1,1,2] x) => (float[1,1,1] y) <float[2] s = {0.5, 0.125}, float[1,1,2] t>
        { t = Mul(x, s) y = GlobalMaxPool(t) }""",
    "DropFalseDatatypes": """
        # b: INT4
        g (float[2] x) => (float[2] y) <float b = {0.5}> { y = Add(x, b) }""",
    "ExpandQOperators": """
        g (uint8[1,2] x) => (uint8[1,1] y)
        <float s = {0.3}, uint8 z = {3}, uint8[2,1] w = {1, 7}>
        { y = QLinearMatMul(x, s, z, w, s, z, s, z) }""",
    "ExpandQonnxOps": """
        g (float[1,2,2,3] x) => (float[1,1,1,3] y)
        { y = qonnx.MaxPoolNHWC <kernel_shape = [2, 2]> (x) }""",
    "NameChannelAxes": """
        g (float[1,2,3] x) => (float[1,2,3] y) <float[2,1] t = {0, 1}>
        { y = qonnx.MultiThreshold <out_dtype = "BINARY"> (x, t) }""",
    "UpgradeLayers": f"""
        # x: INT4
        g (float[1,2] x) => (float[1,2] y) {{ t = {_FIFO} (x) y = Relu(t) }}""",
    "HoistPastConcat": """
        # x: INT4
        # y: UINT2
        g (float[1,2] x) => (float[1,4] y)
        <float h = {0.5}, float s = {1}, float z = {0}, float n = {2},
         float[1,2] a, float[1,2] b, float[1,4] c> {
          a = Mul(x, h) b = Relu(a) c = Concat <axis = 1> (a, b)
          y = qonnx.Quant <signed = 0, narrow = 0, rounding_mode = "ROUND"> (c, s, z, n)
        }""",
    "InsertDuplicates": f"""
        # x: INT4
        g (float[1,2] x) => (float[1,2] y, float[1,2] z) {{ y = {_FIFO} (x) z = {_FIFO} (x) }}""",
    "IntegerProducts": """
        # x: INT4
        # w: INT3
        g (float[1,2] x) => (float[1,2] y)
        <float[2,2] w = {1, -4, 3, 2}, float h = {0.5}, float[1,2] t>
        { t = Mul(x, h) y = MatMul(t, w) }""",
    "IntegerResizes": """
        # x: INT4
        g (float[1,1,2,2] x) => (float[1,1,4,6] y) <float[4] f = {1, 1, 2, 3}>
        { y = Resize <mode = "linear"> (x, , f) }""",
    "IntegerTopK": """
        # x: INT4
        g (float[1,3] x) => (int64[1,1] y) <float h = {0.5}, float[1,3] t>
        { t = Mul(x, h) y = ArgMax <axis = 1> (t) }""",
    "LowerProducts": """
        # x: INT4
        # w: INT3
        # y: INT8
        g (float[1,2] x) => (float[1,2] y) <float[2,2] w = {1, -4, 3, 2}> { y = MatMul(x, w) }""",
    "LowerSpatial": """
        # x: INT4
        # y: INT4
        g (float[1,2,4,4] x) => (float[1,2,2,2] y)
        { y = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x) }""",
    "MatchTopKToOpset": """
        <ir_version: 8, opset_import: ["": 9, "qonnx.custom_op.general": 1]>
        g (float[1,3] x) => (int64[1,1] y) <int64[1] k = {1}, float s = {1}>
        { t = qonnx.custom_op.general.BipolarQuant(x, s) v, y = TopK <largest = 1> (t, k) }""",
    "SizeLineBuffers": """
        # x: INT4
        # y: INT4
        g (float[1,4,4,1] x) => (float[1,3,3,4] y) {
          y = finn.ConvolutionInputGenerator <ConvKernelDim = [2, 2], IFMChannels = 1,
            IFMDim = [4, 4], OFMDim = [3, 3], inputDataType = "INT4", outputDataType = "INT4"> (x)
        }""",
    "SlicesToSplit": """
        g (float[1,3] x) => (float[1,1] y, float[1,2] z)
        <int64[1] a = {0}, int64[1] b = {1}, int64[1] c = {3}>
        { y = Slice(x, a, b, b) z = Slice(x, b, c, b) }""",
    "SortNodes": "g (float[2] x) => (float[2] y) { y = Neg(t) t = Relu(x) }",
}
MODELS["SplitKinks"] = MODELS["ShareThresholds"]


def check(name, tmp_path, **budget):
    subject = our_passes()[name](**ARGUMENTS.get(name, {}))
    models = [MODELS[name]] if name in MODELS else []
    return check_pass(subject, models=models, save_to=tmp_path, **budget)


@pytest.mark.parametrize("name", our_passes())
def test_pass_keeps_its_properties(name, tmp_path):
    assert check(name, tmp_path, examples=25, seconds=60).fired


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("name", our_passes())
def test_pass_keeps_its_properties_on_many_graphs(name, seed, tmp_path):
    assert check(name, tmp_path, examples=250, seconds=120, seed=seed).fired
