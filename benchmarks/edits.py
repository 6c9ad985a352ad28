"""Seeded edits of a model at any stage: single slips, and rewrites that keep its function.

A slip returns the names of the nodes in the layer that it edited, and None if it has no place.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.batchnorm_to_affine import BatchNormToAffine
from qonnx.transformation.bipolar_to_xnor import ConvertBipolarMatMulToXnorPopcount
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.transformation.lower_convs_to_matmul import LowerConvsToMatMul
from qonnx.util.cleanup import cleanup_model

PRODUCTS = ("Conv", "MatMul", "Gemm", "MVAU", "VVAU")
QUANTISERS = ("Quant", "BipolarQuant", "Trunc", "MultiThreshold", "Thresholding")


class Editable:
    """A copy of a model, whose nodes all have names."""

    def __init__(self, model, seed):
        self.model, self.rng = onnx.ModelProto(), np.random.default_rng(seed)
        self.model.CopyFrom(model)
        self.nodes = self.model.graph.node
        for place, node in enumerate(self.nodes):
            node.name = node.name or f"node_{place}"
        self.makers = {name: node for node in self.nodes for name in node.output}
        self._constants = {each.name: each for each in self.model.graph.initializer}

    def pick(self, items):
        items = list(items)
        return items[self.rng.integers(len(items))] if items else None

    def of_kind(self, *kinds):
        """The nodes of these ops that compute on data."""
        return [n for n in self.nodes if op(n) in kinds and not self.is_constant(n.output[0])]

    def is_constant(self, name):
        maker = self.makers.get(name)
        return all(map(self.is_constant, maker.input)) if maker else name in self._constants

    def array(self, node, slot):
        found = self._constants.get(node.input[slot]) if slot < len(node.input) else None
        return found and numpy_helper.to_array(found).copy()

    def store(self, node, slot, array):
        """As a constant of the node's own, since others may share the one that it had."""
        old, graph = node.input[slot], self.model.graph
        if sum(list(each.input).count(old) for each in self.nodes) > 1:
            node.input[slot] = f"{node.name}_edited_{slot}"
            self._constants[node.input[slot]] = graph.initializer.add()
        self._constants[node.input[slot]].CopyFrom(numpy_helper.from_array(array, node.input[slot]))

    def weights(self, node):
        """The node and slot that hold a product's weights, their level, and their output axis."""
        axis = {"MatMul": 1, "MVAU": 1, "Gemm": 1 - attribute(node, "transB", 0)}.get(op(node), 0)
        holder, slot, level = node, 1, np.ones(())
        while maker := self.makers.get(holder.input[slot]):
            holder, slot = maker, 0
            axis = 1 - axis if maker.op_type == "Transpose" else axis
            level = self.array(maker, 1) if op(maker) in QUANTISERS else level
        return holder, slot, level, axis

    def readers(self, node):
        return [each for each in self.nodes if set(node.output) & set(each.input)]

    def layer_of(self, node):
        """The nodes from the quantisers before the node to those after it, and its own."""
        found = {node.name: node}
        for step in (self.readers, lambda n: filter(None, map(self.makers.get, n.input))):
            pending = [node]
            for current in pending:
                if step == self.readers and is_quantiser(current):
                    continue
                for other in step(current):
                    if other.name not in found and (
                        step == self.readers or not is_quantiser(other)
                    ):
                        found[other.name] = other
                        pending.append(other)
        return set(found)


def op(node):
    return node.op_type.removesuffix("_hls").removesuffix("_rtl")


def attribute(node, name, default=None):
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def set_attribute(node, name, value):
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def is_quantiser(node):
    return op(node) in QUANTISERS or (op(node) in ("MVAU", "VVAU") and len(node.input) > 2)


def tables(graph):
    """Each node that has thresholds, with their slot."""
    kinds = ("MultiThreshold", "Thresholding", "MVAU", "VVAU")
    nodes = [n for n in graph.of_kind(*kinds) if is_quantiser(n) and len(n.input) < 4]
    return [(node, len(node.input) - 1) for node in nodes]


def weight(graph):
    node = graph.pick(graph.of_kind(*PRODUCTS))
    holder, slot, level, _ = graph.weights(node)
    array = graph.array(holder, slot)
    at = graph.rng.integers(array.size)
    is_bipolar = op(holder) == "BipolarQuant" or np.all(np.abs(array) == 1)
    step = np.broadcast_to(level, array.shape).flat[at]
    array.flat[at] = (
        -array.flat[at] if is_bipolar else array.flat[at] - np.copysign(step, array.flat[at])
    )
    graph.store(holder, slot, array)
    return node


def threshold(graph):
    if not (found := graph.pick(tables(graph))):
        return None
    array = graph.array(*found)
    step = 1 if np.all(array % 1 == 0) else 1e-3
    array.flat[graph.rng.integers(array.size)] += graph.pick([-step, step])
    graph.store(*found, np.sort(array))
    return found[0]


def bias(graph):
    slots = {"BatchNormalization": 2, "Add": 1, "Gemm": 2, "ElementwiseAdd": 1}
    nodes = [n for n in graph.of_kind(*slots) if graph.array(n, slots[op(n)]) is not None]
    if not (node := graph.pick(nodes)):
        return None
    array = graph.array(node, slots[op(node)])
    array.flat[graph.rng.integers(array.size)] += 1 if np.all(array % 1 == 0) else 0.05
    graph.store(node, slots[op(node)], array)
    return node


def scale(graph):
    nodes = graph.of_kind("BatchNormalization", "Mul", "Quant", "Div")
    if not (node := graph.pick(n for n in nodes if graph.array(n, 1) is not None)):
        return None
    array = graph.array(node, 1)
    array.flat[graph.rng.integers(array.size)] *= 2 if np.all(array % 1 == 0) else 1.02
    graph.store(node, 1, array)
    return node


def pad(graph):
    """One row of padding moves from the top to the bottom."""
    names = {"Conv": "pads", "FMPadding": "Padding"}
    if not (
        node := graph.pick(n for n in graph.of_kind(*names) if attribute(n, names[op(n)], [0])[0])
    ):
        return None
    top, left, bottom, right = attribute(node, names[op(node)])
    set_attribute(node, names[op(node)], [top - 1, left, bottom + 1, right])
    return node


def stride(graph):
    names = {"Conv": "strides", "MaxPool": "strides", "ConvolutionInputGenerator": "Stride"}
    if not (node := graph.pick(graph.of_kind(*names))):
        return None
    down, across = attribute(node, names[op(node)], [1, 1])
    set_attribute(node, names[op(node)], [3 - down if down < 3 else 1, across])
    return node


def clip_bound(graph):
    if not (node := graph.pick(graph.of_kind("Quant"))):
        return None
    set_attribute(node, "narrow", 1 - attribute(node, "narrow"))
    return node


def swapped_channels(graph):
    """In the weights, and not in the thresholds or the next layer."""
    node = graph.pick(graph.of_kind(*PRODUCTS))
    holder, slot, _, axis = graph.weights(node)
    array = np.moveaxis(graph.array(holder, slot), axis, 0)
    if len(array) < 2:
        return None
    pair = graph.rng.choice(len(array), 2, replace=False)
    array[pair] = array[pair[::-1]]
    graph.store(holder, slot, np.ascontiguousarray(np.moveaxis(array, 0, axis)))
    return node


SLIPS = (weight, threshold, bias, scale, pad, stride, clip_bound, swapped_channels)


def _whole_layer(graph):
    """An integer product, its thresholds, and the one product that reads them; all with slots."""
    found = []
    for node, slot in tables(graph):
        product = node if slot == 2 else graph.makers.get(node.input[0])
        table = graph.array(node, slot)
        is_whole = product and op(product) in PRODUCTS and not np.any(table % 1)
        if is_whole and graph.array(product, 1) is not None:
            outputs = graph.array(product, 1).shape[graph.weights(product)[3]]
            if len(table) == outputs > 1 and (product is node or len(graph.readers(product)) == 1):
                found.append((product, node, slot))
    return graph.pick(found)


def _is_plain(product):
    """Whether its sums are dot products, and not counts of matches."""
    types = attribute(product, "inputDataType"), attribute(product, "weightDataType")
    return types != (b"BIPOLAR", b"BIPOLAR") and not attribute(product, "binaryXnorMode")


def neurons_reordered(graph):
    if (
        not (layer := _whole_layer(graph))
        or op(layer[0]) == "VVAU"
        or attribute(layer[0], "group", 1) > 1
    ):
        return None
    product, node, slot = layer
    passing = (
        "StreamingFIFO",
        "StreamingDataWidthConverter",
        "ConvolutionInputGenerator",
        "FMPadding",
        "MaxPool",
        "Pool",
    )
    readers = graph.readers(node)
    while len(readers) == 1 and op(readers[0]) in passing:
        readers = graph.readers(readers[0])
    if (
        len(readers) != 1
        or op(readers[0]) not in ("MatMul", "MVAU", "Conv")
        or attribute(readers[0], "group", 1) > 1
    ):
        return None
    order = graph.rng.permutation(len(graph.array(node, slot)))
    graph.store(product, 1, graph.array(product, 1).take(order, graph.weights(product)[3]))
    graph.store(node, slot, graph.array(node, slot)[order])
    after = graph.array(readers[0], 1)
    by_tap = after if op(readers[0]) == "Conv" else after.reshape(-1, len(order), after.shape[1])
    graph.store(readers[0], 1, by_tap.take(order, 1).reshape(after.shape))
    return node


def scale_into_thresholds(graph):
    if not (layer := _whole_layer(graph)) or not _is_plain(layer[0]):
        return None
    product, node, slot = layer
    factor = graph.pick([2, 3, 5])
    graph.store(product, 1, graph.array(product, 1) * factor)
    graph.store(node, slot, graph.array(node, slot) * factor - graph.pick(range(factor)))
    if op(product) in ("MVAU", "VVAU"):
        set_attribute(product, "weightDataType", "INT16")
    return node


def sign_into_weights(graph):
    """Of a source: some outputs of a product are negated, and the batch norm undoes that."""
    norms = [
        n
        for n in graph.of_kind("BatchNormalization")
        if op(graph.makers[n.input[0]]) in ("Conv", "MatMul")
    ]
    if not (node := graph.pick(norms)):
        return None
    product = graph.makers[node.input[0]]
    holder, slot, _, axis = graph.weights(product)
    array = graph.array(holder, slot)
    if (
        len(product.input) > 2
        or (not attribute(holder, "narrow", 1))
        or (op(holder) == "BipolarQuant" and not array.all())
    ):
        return None
    signs = graph.rng.choice([-1, 1], array.shape[axis]).astype(np.float32)
    graph.store(holder, slot, array * signs.reshape(-1, *[1] * (array.ndim - 1 - axis)))
    for place in (1, 3):
        graph.store(node, place, graph.array(node, place) * signs)
    return node


def threshold_beyond_reach(graph):
    """One more threshold, which no sum reaches; or one that all do, with the bias lowered."""
    if not (layer := _whole_layer(graph)) or op(layer[1]) != "MultiThreshold":
        return None
    product, node, slot = layer
    table, far = graph.array(node, slot), 2**8 * np.abs(graph.array(product, 1)).sum() + 1
    side = graph.pick([-1, 1])
    extra = np.full((len(table), 1), side * far, table.dtype)
    graph.store(node, slot, np.sort(np.concatenate([table, extra], axis=1)))
    lowered = attribute(node, "out_scale", 1.0) * (side < 0)
    set_attribute(node, "out_bias", attribute(node, "out_bias", 0.0) - lowered)
    return node


def _by_qonnx(transformation, *kinds):
    def rewrite(graph):
        if not graph.of_kind(*kinds):
            return None
        wrapper = ModelWrapper(graph.model)
        is_source = bool(graph.of_kind("Quant", "BipolarQuant"))
        wrapper = cleanup_model(wrapper) if is_source else wrapper.transform(InferShapes())
        ops = [node.op_type for node in wrapper.graph.node]
        graph.model = wrapper.transform(transformation()).model
        return graph if ops != [node.op_type for node in graph.model.graph.node] else None

    rewrite.__name__ = transformation.__name__
    return rewrite


REWRITES = (
    neurons_reordered,
    sign_into_weights,
    scale_into_thresholds,
    threshold_beyond_reach,
    _by_qonnx(LowerConvsToMatMul, "Conv"),
    _by_qonnx(ConvertBipolarMatMulToXnorPopcount, "MultiThreshold"),
    _by_qonnx(BatchNormToAffine, "BatchNormalization"),
)
