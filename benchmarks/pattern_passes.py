"""Correct qonnx transformations on patterns of two or three nodes, as a FINN user writes them.

pattern_slips.py lists slips in these, and mutations.py makes them.
"""

import numpy as np
from onnx import helper
from qonnx.transformation.base import Transformation
from qonnx.transformation.infer_shapes import InferShapes


def attr(node, name, default=None):
    found = [helper.get_attribute_value(each) for each in node.attribute if each.name == name]
    return found[0] if found else default


def set_attr(node, name, value):
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])


def reads(node):
    inner = [each for a in node.attribute if a.HasField("g") for each in a.g.node]
    return [*node.input, *(name for each in inner for name in reads(each))]


def readers(model, name):
    return sum(reads(node).count(name) for node in model.graph.node)


def is_output(model, name):
    return any(output.name == name for output in model.graph.output)


def feeder(model, name, op_type):
    """The node of this type that makes a tensor, if only one operand of one node needs it."""
    node = model.find_producer(name)
    if node is None or node.op_type != op_type:
        return None
    return node if readers(model, name) == 1 and not is_output(model, name) else None


def parameter(model, node):
    """A float constant as the second operand, which leaves the shape of the first as it is."""
    value = model.get_initializer(node.input[1]) if node else None
    if value is None or value.dtype != np.float32:
        return None
    same = model.get_tensor_shape(node.input[0]) == model.get_tensor_shape(node.output[0])
    return value if same else None


def constant(model, value):
    name = model.make_new_valueinfo_name()
    model.set_initializer(name, np.asarray(value, np.float32))
    return name


def swap(model, first, second, place=0):
    """Put `second`, which reads `first` at `place`, before it."""
    middle = model.make_new_valueinfo_name()
    second.input[place], first.input[0] = first.input[0], middle
    first.output[0], second.output[0] = second.output[0], middle
    model.set_tensor_shape(middle, model.get_tensor_shape(first.output[0]))
    return middle


class Pattern(Transformation):
    leeboard_allow = ("rounding", "datatypes")

    def apply(self, model):
        for node in model.graph.node:
            if self.rewrite(model, node):
                return model.cleanup().transform(InferShapes()), True
        return model, False


class MulPastMaxPool(Pattern):
    def rewrite(self, model, node):
        mul = node.op_type == "MaxPool" and feeder(model, node.input[0], "Mul")
        scale = parameter(model, mul)
        if scale is None or not (scale > 0).all():
            return False
        spatial = len(model.get_tensor_shape(node.input[0])) - 2
        return set(scale.shape[-spatial:]) <= {1} and swap(model, mul, node)


class AddPastAveragePool(Pattern):
    def rewrite(self, model, node):
        add = node.op_type == "AveragePool" and feeder(model, node.input[0], "Add")
        term = parameter(model, add)
        if term is None or term.size != 1:
            return False
        counts_zeros = attr(node, "count_include_pad", 0) and any(attr(node, "pads", ()))
        return not counts_zeros and swap(model, add, node)


class MulPastConv(Pattern):
    def rewrite(self, model, node):
        is_conv = node.op_type in ("Conv", "ConvTranspose")
        mul = is_conv and feeder(model, node.input[0], "Mul")
        scale = parameter(model, mul)
        if scale is None or scale.size != 1:
            return False
        return len(node.input) < 3 and swap(model, mul, node)


class AddIntoConvBias(Pattern):
    def rewrite(self, model, node):
        add = node.op_type == "Conv" and feeder(model, node.input[0], "Add")
        term = parameter(model, add)
        if term is None or term.size != 1 or attr(node, "auto_pad", b"NOTSET") != b"NOTSET":
            return False
        stored = [model.get_initializer(name) for name in node.input[1:]]
        if any(attr(node, "pads", ())) or any(each is None for each in stored):
            return False
        bias = term.item() * stored[0].reshape(len(stored[0]), -1).sum(1) + sum(stored[1:])
        node.input[:] = [add.input[0], node.input[1], constant(model, bias)]
        model.graph.node.remove(add)
        return True


class MulIntoThresholds(Pattern):
    def rewrite(self, model, node):
        mul = node.op_type == "MultiThreshold" and feeder(model, node.input[0], "Mul")
        scale = parameter(model, mul)
        if scale is None or scale.min() <= 0 or model.get_initializer(node.input[1]) is None:
            return False
        rank = len(model.get_tensor_shape(node.input[0]))
        dims = (1,) * (rank - scale.ndim) + scale.shape
        axis = attr(node, "data_layout", b"NCHW").index(b"C")
        if dims[axis] != scale.size:
            return False
        thresholds = model.get_initializer(node.input[1]) / scale.reshape(-1, 1)
        node.input[:] = [mul.input[0], constant(model, thresholds)]
        model.graph.node.remove(mul)
        return True


class MulPastJoin(Pattern):
    def rewrite(self, model, node):
        if node.op_type not in ("Add", "Sub"):
            return False
        muls = [feeder(model, name, "Mul") for name in node.input]
        scales = [parameter(model, mul) for mul in muls]
        if any(each is None for each in scales) or not np.array_equal(*scales):
            return False
        node.input[1] = muls[1].input[0]
        swap(model, muls[0], node)
        model.graph.node.remove(muls[1])
        return True


class AddPastJoin(Pattern):
    def rewrite(self, model, node):
        if node.op_type not in ("Add", "Sub"):
            return False
        adds = [feeder(model, name, "Add") for name in node.input]
        left, right = (parameter(model, add) for add in adds)
        if left is None or right is None:
            return False
        adds[0].input[1] = constant(model, left + right if node.op_type == "Add" else left - right)
        node.input[1] = adds[1].input[0]
        swap(model, adds[0], node)
        model.graph.node.remove(adds[1])
        return True


class TransposePastConcat(Pattern):
    leeboard_allow = ("datatypes", "layouts")

    def rewrite(self, model, node):
        if node.op_type != "Concat":
            return False
        moves = [feeder(model, name, "Transpose") for name in node.input]
        perms = [move and attr(move, "perm") for move in moves]
        if not all(perms) or any(perm != perms[0] for perm in perms[1:]):
            return False
        middle = model.make_new_valueinfo_name()
        set_attr(node, "axis", int(perms[0][attr(node, "axis")]))
        node.input[:] = [move.input[0] for move in moves]
        moves[0].input[0], moves[0].output[0], node.output[0] = middle, node.output[0], middle
        for move in moves[1:]:
            model.graph.node.remove(move)
        return True


class MulIntoWeights(Pattern):
    def rewrite(self, model, node):
        product = node.op_type == "Mul" and feeder(model, node.input[0], "MatMul")
        if not product or (scale := parameter(model, node)) is None:
            return False
        weights = model.get_initializer(product.input[1])
        if weights is None or weights.ndim != 2 or scale.size not in (1, *scale.shape[-1:]):
            return False
        product.input[1] = constant(model, weights * scale.reshape(-1))
        product.output[0] = node.output[0]
        model.graph.node.remove(node)
        return True


class AffinePastMatMul(Pattern):
    def rewrite(self, model, node):
        add = node.op_type == "MatMul" and feeder(model, node.input[0], "Add")
        mul = add and feeder(model, add.input[0], "Mul")
        term, scale = parameter(model, add), parameter(model, mul)
        if term is None or scale is None or term.size != 1 or scale.ndim > 1:
            return False
        weights = model.get_initializer(node.input[1])
        if weights is None or weights.ndim != 2:
            return False
        add.input[:] = mul.input[0], constant(model, term.item() * weights.sum(0))
        node.input[1] = constant(model, scale.reshape(-1, 1) * weights)
        swap(model, add, node)
        model.graph.node.remove(mul)
        return True


class MaxPoolPastThresholds(Pattern):
    def rewrite(self, model, node):
        pool = node.op_type == "MultiThreshold" and feeder(model, node.input[0], "MaxPool")
        if not pool or attr(node, "out_scale", 1.0) < 0:
            return False
        if attr(node, "data_layout", b"NCHW").index(b"C") != 1:
            return False
        shape = model.get_tensor_shape(pool.input[0])
        model.set_tensor_shape(swap(model, pool, node), shape)
        return True


class ReluIntoQuant(Pattern):
    def rewrite(self, model, node):
        relu = node.op_type == "Quant" and feeder(model, node.input[0], "Relu")
        if not relu or attr(node, "signed"):
            return False
        zero = model.get_initializer(node.input[2])
        if zero is None or zero.any():
            return False
        node.input[0] = relu.input[0]
        model.graph.node.remove(relu)
        return True


class MulPastSplit(Pattern):
    def rewrite(self, model, node):
        mul = node.op_type == "Split" and feeder(model, node.input[0], "Mul")
        scale = parameter(model, mul)
        if scale is None or scale.size != 1:
            return False
        node.input[0] = mul.input[0]
        for place, name in enumerate(node.output):
            node.output[place] = part = model.make_new_valueinfo_name()
            operands = [part, constant(model, scale)]
            model.graph.node.append(helper.make_node("Mul", operands, [name], name=part))
        model.graph.node.remove(mul)
        return True


class MulPastPad(Pattern):
    def rewrite(self, model, node):
        mul = node.op_type == "Pad" and feeder(model, node.input[0], "Mul")
        scale = parameter(model, mul)
        if scale is None or scale.size != 1:
            return False
        fills = [model.get_initializer(name) for name in node.input[2:3] if name]
        return all(each is not None and each == 0 for each in fills) and swap(model, mul, node)


class FlattenIntoWeights(Pattern):
    def rewrite(self, model, node):
        flatten = node.op_type == "MatMul" and feeder(model, node.input[0], "Flatten")
        move = flatten and attr(flatten, "axis", 1) == 1
        move = move and feeder(model, flatten.input[0], "Transpose")
        weights = model.get_initializer(node.input[1]) if move else None
        if weights is None or weights.ndim != 2 or weights.dtype != np.float32:
            return False
        if attr(move, "perm") != [0, 3, 1, 2]:
            return False
        _, height, width, channels = model.get_tensor_shape(move.input[0])
        rows = weights.reshape(channels, height, width, -1).transpose(1, 2, 0, 3)
        node.input[1] = constant(model, rows.reshape(weights.shape))
        flatten.input[0], flatten.output[0] = move.input[0], model.make_new_valueinfo_name()
        node.input[0] = flatten.output[0]
        model.graph.node.remove(move)
        return True


class AddPastSoftmax(Pattern):
    def rewrite(self, model, node):
        add = node.op_type == "Softmax" and feeder(model, node.input[0], "Add")
        term = parameter(model, add)
        if term is None:
            return False
        rank = len(model.get_tensor_shape(node.input[0]))
        if ((1,) * (rank - term.ndim) + term.shape)[attr(node, "axis", -1)] != 1:
            return False
        node.input[0] = add.input[0]
        model.graph.node.remove(add)
        return True
