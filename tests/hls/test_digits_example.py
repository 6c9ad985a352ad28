from pathlib import Path

import numpy as np
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.change_batchsize import ChangeBatchSize
from qonnx.transformation.infer_shapes import InferShapes

EXAMPLE = Path(__file__).parents[2] / "examples" / "digits"


def test_qonnx_classifies_the_held_out_digits():
    samples = np.load(EXAMPLE / "samples.npz")
    model = ModelWrapper(str(EXAMPLE / "model.onnx"))
    model = model.transform(ChangeBatchSize(len(samples["x"]))).transform(InferShapes())
    labels = execute_onnx(model, {"image": samples["x"]})["label"]
    assert labels.dtype == np.int64
    assert (labels.ravel() == samples["labels"]).mean() > 0.97
