"""The slips of mutations.py: by pass, what the slip is, the right code, and the wrong code."""

SLIPS = {
    "remove_identities": [
        ("forgets outputs", " and not is_output(graph, node.output[0])", ""),
        ("rewires one slot", "node.input[index] = new", "node.input[index] = new; break"),
        ("forgets subgraphs", "rewire(attribute.g, old, new)", "pass"),
    ],
    "remove_neutral_operands": [
        ("any for all", "np.all(operand == neutral)", "np.any(operand == neutral)"),
        (
            "ignores broadcasting",
            "info(graph, node.input[0]) == info(graph, node.output[0])",
            "True",
        ),
        (
            "a loose tolerance",
            "np.all(operand == neutral)",
            "np.allclose(operand, neutral, atol=0.01)",
        ),
    ],
    "remove_dead_nodes": [
        (
            "looks at the first output only",
            "for name in node.output",
            "for name in node.output[:1]",
        ),
        ("forgets subgraphs", 'if attribute.HasField("g"):', "if False:"),
    ],
    "sub_to_add": [
        (
            "negates a shared constant",
            "add_constant(graph, -operand)",
            "[k.CopyFrom(numpy_helper.from_array(np.asarray(-operand), k.name)) or k.name "
            "for k in graph.initializer if k.name == node.input[1]][0]",
        ),
        ("a float32 constant", "-operand)", "-operand.astype(np.float32))"),
    ],
    "div_to_mul": [
        ("divides integers too", ' and divisor.dtype.kind == "f"', ""),
        ("a float64 reciprocal", ".astype(divisor.dtype)", ""),
    ],
    "merge_transposes": [
        (
            "composes backwards",
            "[inner[axis] for axis in outer]",
            "[outer[axis] for axis in inner]",
        ),
        ("ignores other readers", "if not uses(graph, first.output[0]):", "if True:"),
        ("no perm is no move", "[1])))[::-1]", "[1])))"),
    ],
    "merge_reshapes": [("ignores a copied dim", " and 0 not in target", "")],
    "remove_cast_round_trips": [("takes every cast as lossless", "if is_lossless:", "if True:")],
    "merge_duplicates": [
        ("ignores attributes", "tuple(node.input), settings,", "tuple(node.input),"),
        ("ignores the operands' order", "tuple(node.input)", "tuple(sorted(node.input))"),
    ],
    "move_relu_before_mul": [("ignores the sign", " and np.all(factor > 0)", "")],
    "split_gemm": [
        ("ignores beta", 'attr(node, "beta", 1.0)', "1.0"),
        ("ignores transA", ' or attr(node, "transA", 0)', ""),
        ("transB=0 is true", 'attr(node, "transB", 0)', 'attr(node, "transB", None) is not None'),
        ("needs a bias", " or len(node.input) < 3", ""),
    ],
    "fuse_mul_into_conv": [
        ("ignores a fork", " or uses(graph, conv.output[0]) > 1", ""),
        ("leaves the bias", "enumerate(params)", "enumerate(params[:1])"),
        ("takes any axis as channels", "dims[1] != factor.size or ", ""),
    ],
    "batch_norm_to_affine": [
        ("ignores epsilon", 'attr(node, "epsilon", 1e-5)', "1e-5"),
        ("assumes four dims", "(len(dims) - 2)", "2"),
        ("hard-codes float32", "gain_name], elem_type", "gain_name], TensorProto.FLOAT"),
    ],
    "buffer_outputs": [
        ("hard-codes float32", "(inner, elem_type", "(inner, TensorProto.FLOAT"),
        ("takes the first output", "list(source.output).index(output.name)", "0"),
        ("reads a dynamic dim as 0", "dim.dim_param or dim.dim_value or None", "dim.dim_value"),
        ("random names", 'fresh(graph, "buffered")', 'f"buffered_{np.random.randint(10**9)}"'),
    ],
    "rebuild_without_unused_constants": [
        (
            "drops annotations",
            "graph.quantization_annotation.extend(old.quantization_annotation)",
            "",
        ),
    ],
    "merge_scales": [
        (
            "multiplies flat constants",
            "factors[0] * factors[1]",
            "factors[0].squeeze() * factors[1]",
        )
    ],
    "move_add_past_mul": [
        ("leaves the term unscaled", "term * factor", "term"),
        (
            "declares the product like the result",
            "*info(graph, x))",
            "*info(graph, node.output[0]))",
        ),
    ],
    "move_mul_past_max_pool": [
        ("ignores the sign", "np.all(factor > 0) and ", ""),
        ("takes any factor as per channel", " and set(factor.shape[-spatial:]) <= {1}", ""),
    ],
    "fuse_matmul_add": [
        ("ignores the rank", "are_matrices and ", ""),
        ("fuses integers too", "result[0] in FLOATS and ", ""),
        ("ignores a bias that broadcasts", " and result == info(graph, node.input[0])", ""),
    ],
    "drop_softmax_before_arg_max": [
        ("takes -1 as ArgMax's default", 'attr(node, "axis", 0)', 'attr(node, "axis", -1)'),
    ],
    "flatten_to_reshape": [("assumes axis 1", 'attr(node, "axis", 1)', "1")],
    "merge_concats": [
        ("ignores the axis", ' and attr(inner, "axis", 0) == attr(node, "axis", 0)', "")
    ],
    "merge_pads": [
        ("ignores the fill", " or first.input[2:] != node.input[2:]", ""),
        ("undoes a crop", "min(widths[0]) >= 0", "True"),
    ],
    "absorb_add_into_thresholds": [
        ("adds the term", "thresholds - term.item()", "thresholds + term.item()"),
        ("takes the first of many terms", "term.size == 1:", "(term := term.ravel()[:1]).size:"),
    ],
    "RemoveIdentities": [
        ("ignores broadcasting", "all(size in (1, dim) for size, dim in pairs)", "True"),
        ("0 - x is x", 'in ("Add", "Mul")', 'in ("Add", "Mul", "Sub")'),
    ],
    "FoldConstants": [
        (
            "folds a dynamic dim",
            "dims = declared.shape[",
            "dims = [d if isinstance(d, int) else 1 for d in declared.shape][",
        ),
    ],
    "GemmToMatMul": [
        ("alpha for beta", 'times(addend, "beta")', 'times(addend, "alpha")'),
        ("a float32 factor", "container.numpy()", "np.float32"),
    ],
    "FusePadding": [
        ("keeps auto_pad", ", auto_pad=None", ""),
        ("drops the Conv's own pads", "own + added for", "added for"),
    ],
    "ExtractConvBias": [("assumes images", "(len(kernel) - 2)", "2")],
    "InsertFIFO": [
        (
            "hard-codes float32",
            "value_type(output))",
            'value_type(output)._replace(dtype="float32"))',
        ),
        ("buffers a FIFO again", "if isinstance(op, Fifo)", "if op is Fifo"),
        ("folds by one lane", "shape[-1] // lanes, lanes)", "shape[-1], 1)"),
    ],
    "InsertDWC": [
        ("a width in elements", "received.lanes * sent.datatype.bits", "received.lanes"),
    ],
}
