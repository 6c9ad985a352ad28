"""Sparse initializers, which Leeboard and onnx-ir read as dense ones."""

import math

import numpy as np
import onnx

from leeboard.graph.constant import Constant
from leeboard.support.errors import LeeboardError

MAX_DENSE_ELEMENTS = 1 << 28


def densify(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    name, shape = sparse.values.name, tuple(sparse.dims)
    values, indices = Constant(sparse.values).read(), Constant(sparse.indices).read()
    try:
        if math.prod(shape) > MAX_DENSE_ELEMENTS:
            raise ValueError(f"it has more than {MAX_DENSE_ELEMENTS} elements")
        dense = np.zeros(shape, values.dtype)
        if indices.ndim == 1:
            dense.reshape(-1)[indices] = values
        else:
            dense[tuple(indices.T)] = values
    except (ValueError, IndexError) as error:
        raise LeeboardError(
            f"cannot read the sparse initializer {name!r}: {error}", "export the model without it"
        ) from error
    return onnx.numpy_helper.from_array(dense, name)
