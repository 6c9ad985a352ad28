"""Correct passes as users write them: plain functions on a `ModelProto`, with no Leeboard in them.

mutations.py makes slips in these, and runs them unchanged as the slips' correct twins.
"""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)


def reads(node):
    names = list(node.input)
    for attribute in node.attribute:
        if attribute.HasField("g"):
            names += [name for inner in attribute.g.node for name in reads(inner)]
    return names


def uses(graph, name):
    count = sum(reads(node).count(name) for node in graph.node)
    return count + sum(output.name == name for output in graph.output)


def is_output(graph, name):
    return any(output.name == name for output in graph.output)


def rewire(graph, old, new):
    for node in graph.node:
        for index, name in enumerate(node.input):
            if name == old:
                node.input[index] = new
        for attribute in node.attribute:
            if attribute.HasField("g"):
                rewire(attribute.g, old, new)


def producer(graph, name, op_type):
    found = [node for node in graph.node if name in node.output and node.op_type == op_type]
    return found[0] if found else None


def constant(graph, name):
    found = [tensor for tensor in graph.initializer if tensor.name == name]
    return numpy_helper.to_array(found[0]) if found else None


def info(graph, name):
    """A tensor's element type and dims."""
    for tensor in graph.initializer:
        if tensor.name == name:
            return tensor.data_type, list(tensor.dims)
    entries = {entry.name: entry for entry in (*graph.value_info, *graph.input, *graph.output)}
    found = entries[name].type.tensor_type
    return found.elem_type, [dim.dim_param or dim.dim_value or None for dim in found.shape.dim]


def holds_integers(graph, name):
    notes = [note for note in graph.quantization_annotation if note.tensor_name == name]
    return any("INT" in each.value for note in notes for each in note.quant_parameter_tensor_names)


def attr(node, name, default):
    found = [each for each in node.attribute if each.name == name]
    return helper.get_attribute_value(found[0]) if found else default


def fresh(graph, stem):
    taken = {name for node in graph.node for name in (node.name, *node.output)}
    taken |= {each.name for each in (*graph.initializer, *graph.input, *graph.value_info)}
    return next(name for n in range(len(taken) + 1) if (name := f"{stem}_{n}") not in taken)


def add_constant(graph, array):
    name = fresh(graph, "k")
    graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return name


def add_before(graph, node, op_type, inputs, elem_type, dims, **attrs):
    name = fresh(graph, "v")
    made = helper.make_node(op_type, inputs, [name], name=name, **attrs)
    graph.node.insert(list(graph.node).index(node), made)
    graph.value_info.append(helper.make_tensor_value_info(name, elem_type, dims))
    return name


def become(node, op_type, inputs, **attrs):
    node.CopyFrom(helper.make_node(op_type, inputs, list(node.output), name=node.name, **attrs))


def remove_identities(model):
    graph = model.graph
    for node in list(graph.node):
        if node.op_type == "Identity" and not is_output(graph, node.output[0]):
            rewire(graph, node.output[0], node.input[0])
            graph.node.remove(node)
    return model


def remove_neutral_operands(model):
    graph = model.graph
    for node in list(graph.node):
        neutral = {"Add": 0, "Mul": 1}.get(node.op_type)
        operand = None if neutral is None else constant(graph, node.input[1])
        if operand is None or not np.all(operand == neutral):
            continue
        if info(graph, node.input[0]) == info(graph, node.output[0]):
            become(node, "Identity", [node.input[0]])
    return model


def remove_dead_nodes(model):
    graph = model.graph
    for node in reversed(list(graph.node)):
        if not any(uses(graph, name) for name in node.output):
            graph.node.remove(node)
    return model


def sub_to_add(model):
    graph = model.graph
    for node in graph.node:
        if node.op_type == "Sub" and (operand := constant(graph, node.input[1])) is not None:
            become(node, "Add", [node.input[0], add_constant(graph, -operand)])
    return model


def div_to_mul(model):
    graph = model.graph
    for node in graph.node:
        divisor = constant(graph, node.input[1]) if node.op_type == "Div" else None
        if divisor is not None and divisor.dtype.kind == "f":
            inverse = (1.0 / divisor.astype(np.float64)).astype(divisor.dtype)
            become(node, "Mul", [node.input[0], add_constant(graph, inverse)])
    return model


def merge_transposes(model):
    graph = model.graph
    for node in list(graph.node):
        first = node.op_type == "Transpose" and producer(graph, node.input[0], "Transpose")
        if not first:
            continue
        reverse = list(range(len(info(graph, node.input[0])[1])))[::-1]
        inner, outer = attr(first, "perm", reverse), attr(node, "perm", reverse)
        become(node, "Transpose", [first.input[0]], perm=[inner[axis] for axis in outer])
        if not uses(graph, first.output[0]):
            graph.node.remove(first)
    return model


def merge_reshapes(model):
    graph = model.graph
    for node in graph.node:
        first = node.op_type == "Reshape" and producer(graph, node.input[0], "Reshape")
        target = constant(graph, node.input[1]) if first else None
        if target is not None and 0 not in target:
            node.input[0] = first.input[0]
    return model


def remove_cast_round_trips(model):
    graph = model.graph
    wider = {
        TensorProto.FLOAT16: FLOATS,
        TensorProto.FLOAT: (TensorProto.FLOAT, TensorProto.DOUBLE),
    }
    for node in graph.node:
        first = node.op_type == "Cast" and producer(graph, node.input[0], "Cast")
        if first and (source := info(graph, first.input[0])[0]) == attr(node, "to", 0):
            is_lossless = attr(first, "to", 0) in wider.get(source, ())
            if is_lossless:
                become(node, "Identity", [first.input[0]])
    return model


def merge_duplicates(model):
    graph, seen = model.graph, {}
    for node in list(graph.node):
        settings = tuple(each.SerializeToString() for each in node.attribute)
        key = (node.op_type, tuple(node.input), settings, len(node.output))
        if key in seen and not any(is_output(graph, name) for name in node.output):
            for old, new in zip(node.output, seen[key]):
                rewire(graph, old, new)
            graph.node.remove(node)
        elif node.domain == "":
            seen.setdefault(key, list(node.output))
    return model


def move_relu_before_mul(model):
    graph = model.graph
    for node in list(graph.node):
        product = node.op_type == "Relu" and producer(graph, node.input[0], "Mul")
        factor = constant(graph, product.input[1]) if product else None
        if factor is not None and np.all(factor > 0):
            x = product.input[0]
            become(
                node,
                "Mul",
                [add_before(graph, node, "Relu", [x], *info(graph, x)), product.input[1]],
            )
    return model


def split_gemm(model):
    graph = model.graph
    for node in list(graph.node):
        if node.op_type != "Gemm" or len(node.input) < 3 or attr(node, "transA", 0):
            continue
        matrix, bias = constant(graph, node.input[1]), constant(graph, node.input[2])
        if matrix is None or bias is None:
            continue
        matrix = matrix.T if attr(node, "transB", 0) else matrix
        matrix = matrix * matrix.dtype.type(attr(node, "alpha", 1.0))
        bias = bias * bias.dtype.type(attr(node, "beta", 1.0))
        elem_type, dims = info(graph, node.output[0])
        inputs = [node.input[0], add_constant(graph, matrix)]
        product = add_before(graph, node, "MatMul", inputs, elem_type, dims)
        become(node, "Add", [product, add_constant(graph, bias)])
    return model


def fuse_mul_into_conv(model):
    graph = model.graph
    for node in list(graph.node):
        conv = node.op_type == "Mul" and producer(graph, node.input[0], "Conv")
        if not conv or uses(graph, conv.output[0]) > 1:
            continue
        factor, *params = (constant(graph, name) for name in (node.input[1], *conv.input[1:]))
        if any(each is None for each in (factor, *params)) or factor.ndim > params[0].ndim:
            continue
        dims = (1,) * (params[0].ndim - factor.ndim) + factor.shape
        if dims[1] != factor.size or factor.size not in (1, len(params[0])):
            continue
        for place, param in enumerate(params):
            scaled = param * factor.reshape(-1, *[1] * (param.ndim - 1))
            conv.input[1 + place] = add_constant(graph, scaled)
        conv.output[0] = node.output[0]
        graph.node.remove(node)
    return model


def batch_norm_to_affine(model):
    graph = model.graph
    for node in list(graph.node):
        params = [constant(graph, name) for name in node.input[1:]]
        if node.op_type != "BatchNormalization" or any(each is None for each in params):
            continue
        elem_type, dims = info(graph, node.input[0])
        scale, bias, mean, variance = (each.astype(np.float64) for each in params)
        gain = scale / np.sqrt(variance + attr(node, "epsilon", 1e-5))
        shape = (-1, *[1] * (len(dims) - 2))
        gain_name, offset_name = (
            add_constant(graph, each.reshape(shape).astype(params[0].dtype))
            for each in (gain, bias - gain * mean)
        )
        product = add_before(graph, node, "Mul", [node.input[0], gain_name], elem_type, dims)
        become(node, "Add", [product, offset_name])
    return model


def buffer_outputs(model):
    """Put an Identity before each output, as a FIFO is put."""
    graph = model.graph
    for output in graph.output:
        (source,) = (node for node in graph.node if output.name in node.output)
        inner, (elem_type, dims) = fresh(graph, "buffered"), info(graph, output.name)
        source.output[list(source.output).index(output.name)] = inner
        buffer = helper.make_node("Identity", [inner], [output.name], name=inner)
        graph.node.insert(list(graph.node).index(source) + 1, buffer)
        graph.value_info.append(helper.make_tensor_value_info(inner, elem_type, dims))
        for note in [n for n in graph.quantization_annotation if n.tensor_name == output.name]:
            copy = graph.quantization_annotation.add()
            copy.CopyFrom(note)
            copy.tensor_name = inner
    return model


def rebuild_without_unused_constants(model):
    old = model.graph
    needed = {entry.name for entry in old.input}
    kept = [each for each in old.initializer if uses(old, each.name) or each.name in needed]
    graph = helper.make_graph(old.node, old.name, old.input, old.output, kept)
    graph.value_info.extend(old.value_info)
    graph.quantization_annotation.extend(old.quantization_annotation)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def merge_scales(model):
    graph = model.graph
    for node in list(graph.node):
        first = node.op_type == "Mul" and producer(graph, node.input[0], "Mul")
        factors = [constant(graph, each.input[1]) for each in (first, node)] if first else [None]
        if all(each is not None for each in factors):
            become(node, "Mul", [first.input[0], add_constant(graph, factors[0] * factors[1])])
    return model


def move_add_past_mul(model):
    graph = model.graph
    for node in list(graph.node):
        add = node.op_type == "Mul" and producer(graph, node.input[0], "Add")
        if not add:
            continue
        term, factor = constant(graph, add.input[1]), constant(graph, node.input[1])
        if term is None or factor is None or factor.ndim:
            continue
        x = add.input[0]
        product = add_before(graph, node, "Mul", [x, node.input[1]], *info(graph, x))
        become(node, "Add", [product, add_constant(graph, term * factor)])
    return model


def move_mul_past_max_pool(model):
    graph = model.graph
    for node in list(graph.node):
        product = node.op_type == "MaxPool" and producer(graph, node.input[0], "Mul")
        factor = constant(graph, product.input[1]) if product else None
        if factor is None or info(graph, product.input[0]) != info(graph, node.input[0]):
            continue
        spatial = len(attr(node, "kernel_shape", ()))
        if np.all(factor > 0) and set(factor.shape[-spatial:]) <= {1}:
            attrs = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            pooled = add_before(
                graph, node, "MaxPool", product.input[:1], *info(graph, node.output[0]), **attrs
            )
            become(node, "Mul", [pooled, product.input[1]])
    return model


def fuse_matmul_add(model):
    graph = model.graph
    for node in list(graph.node):
        product = node.op_type == "Add" and producer(graph, node.input[0], "MatMul")
        if not product or constant(graph, node.input[1]) is None:
            continue
        result = info(graph, node.output[0])
        are_matrices = all(len(info(graph, name)[1]) == 2 for name in product.input)
        if are_matrices and result[0] in FLOATS and result == info(graph, node.input[0]):
            become(node, "Gemm", [*product.input, node.input[1]])
    return model


def drop_softmax_before_arg_max(model):
    graph = model.graph
    for node in graph.node:
        softmax = node.op_type == "ArgMax" and producer(graph, node.input[0], "Softmax")
        if softmax and model.opset_import[0].version > 12:
            rank = len(info(graph, node.input[0])[1])
            if attr(softmax, "axis", -1) % rank == attr(node, "axis", 0) % rank:
                node.input[0] = softmax.input[0]
    return model


def flatten_to_reshape(model):
    graph = model.graph
    for node in graph.node:
        if node.op_type == "Flatten":
            inner = info(graph, node.input[0])[1][attr(node, "axis", 1) :]
            if all(isinstance(dim, int) for dim in inner):
                target = np.array([-1, np.prod(inner)], np.int64)
                become(node, "Reshape", [node.input[0], add_constant(graph, target)])
    return model


def merge_concats(model):
    graph = model.graph
    for node in graph.node:
        if node.op_type == "Concat":
            parts = []
            for name in node.input:
                inner = producer(graph, name, "Concat")
                is_alike = inner and attr(inner, "axis", 0) == attr(node, "axis", 0)
                parts += inner.input if is_alike else [name]
            node.input[:] = parts
    return model


def merge_pads(model):
    graph = model.graph
    for node in graph.node:
        first = node.op_type == "Pad" and producer(graph, node.input[0], "Pad")
        if not first or any(attr(n, "mode", b"constant") != b"constant" for n in (first, node)):
            continue
        widths = [constant(graph, each.input[1]) for each in (first, node)]
        if any(each is None for each in widths) or first.input[2:] != node.input[2:]:
            continue
        if min(widths[0]) >= 0:
            node.input[:2] = first.input[0], add_constant(graph, widths[0] + widths[1])
    return model


def absorb_add_into_thresholds(model):
    """Only for integer inputs: on others, the sum's rounding can cross a threshold."""
    graph = model.graph
    for node in graph.node:
        add = node.op_type == "MultiThreshold" and producer(graph, node.input[0], "Add")
        if not add or not holds_integers(graph, add.input[0]):
            continue
        if info(graph, add.input[0]) != info(graph, node.input[0]):
            continue
        term, thresholds = constant(graph, add.input[1]), constant(graph, node.input[1])
        if term is not None and thresholds is not None and term.size == 1:
            node.input[:] = add.input[0], add_constant(graph, thresholds - term.item())
    return model
