"""Slips in pattern_passes.py, in the form of slips.py. Each needs two or three nodes to show.

Every second one, counted through the whole list, was set aside while the search was tuned.
"""

_FORK = "readers(model, name) == 1 and "
_OUTPUT = " and not is_output(model, name)"

PATTERN_SLIPS = {
    "MulPastMaxPool": [
        ("one positive scale is enough", "(scale > 0).all()", "(scale > 0).any()"),
        ("looks at the first scale only", "(scale > 0).all()", "scale.flat[0] > 0"),
        ("looks at the last axis only", "scale.shape[-spatial:]", "scale.shape[-1:]"),
    ],
    "AddPastAveragePool": [
        ("ignores counted padding", "not counts_zeros and ", ""),
        ("sees only padding at the start", 'attr(node, "pads", ())', 'attr(node, "pads", ())[:1]'),
        ("ignores a fork", _FORK, ""),
    ],
    "MulPastConv": [
        ("scales the bias", "len(node.input) < 3 and ", ""),
        (
            "scales the bias of a ConvTranspose",
            "len(node.input) < 3 and ",
            '(len(node.input) < 3 or node.op_type != "Conv") and ',
        ),
        ("ignores an inner output", _OUTPUT, ""),
    ],
    "AddIntoConvBias": [
        ("takes only even padding as padding", 'any(attr(node, "pads"', 'all(attr(node, "pads"'),
        ("drops the old bias", " + sum(stored[1:])", ""),
        ("needs stored weights", " or any(each is None for each in stored)", ""),
    ],
    "MulIntoThresholds": [
        ("takes a negative scalar", "scale.min() <= 0", "(scale.size > 1 and scale.min() <= 0)"),
        ("assumes channels first", 'attr(node, "data_layout", b"NCHW").index(b"C")', "1"),
        ("takes any axis as channels", "dims[axis] != scale.size", "max(dims) != scale.size"),
    ],
    "MulPastJoin": [
        (
            "compares first elements",
            "not np.array_equal(*scales)",
            "scales[0].flat[0] != scales[1].flat[0]",
        ),
        ("ignores the sign", "np.array_equal(*scales)", "np.array_equal(*map(abs, scales))"),
        ("takes a product as a sum", '("Add", "Sub")', '("Add", "Sub", "Mul")'),
        ("ignores a fork", _FORK, ""),
    ],
    "AddPastJoin": [
        ("adds where it should subtract", "left - right", "left + right"),
        ("sums all elements", "left + right if", "left.sum() + right.sum() if"),
    ],
    "TransposePastConcat": [
        ("compares two branches only", "in perms[1:])", "in perms[1:2])"),
        ("inverts the permutation", "int(perms[0][", "int(np.argsort(perms[0])["),
        ("removes one Transpose only", "in moves[1:]:", "in moves[2:] or moves[:1]:"),
    ],
    "MulIntoWeights": [
        ("takes any vector as a row", "(1, *scale.shape[-1:])", "(1, weights.shape[1])"),
        ("ignores a fork", _FORK, ""),
        ("needs stored weights", "weights is None or ", ""),
    ],
    "AffinePastMatMul": [
        ("scales the term too", "weights.sum(0)", "(scale.reshape(-1, 1) * weights).sum(0)"),
        ("takes the first scale", "scale.reshape(-1, 1) * weights", "scale.flat[0] * weights"),
        ("ignores an inner output", _OUTPUT, ""),
    ],
    "MaxPoolPastThresholds": [
        ("ignores a falling activation", ' or attr(node, "out_scale", 1.0) < 0', ""),
        ("ignores a fork", _FORK, ""),
    ],
    "ReluIntoQuant": [
        ("ignores the zero point", " or zero.any()", ""),
        (
            "takes narrow as unsigned",
            'attr(node, "signed")',
            '(attr(node, "signed") and not attr(node, "narrow"))',
        ),
    ],
    "MulPastSplit": [
        ("assumes two parts", "enumerate(node.output)", "enumerate(node.output[:2])"),
        ("ignores a fork", _FORK, ""),
    ],
    "MulPastPad": [
        ("ignores the fill", " and each == 0", ""),
        ("takes a negative fill as zero", "each == 0", "each <= 0"),
    ],
    "FlattenIntoWeights": [
        ("takes any order", "!= [0, 3, 1, 2]", "not in ([0, 3, 1, 2], [0, 3, 2, 1])"),
        ("transposes the image", "transpose(1, 2, 0, 3)", "transpose(2, 1, 0, 3)"),
        ("ignores a fork", _FORK, ""),
    ],
    "AddPastSoftmax": [
        ("assumes the last axis", 'attr(node, "axis", -1)', "-1"),
        (
            "pads the shape on the right",
            "(1,) * (rank - term.ndim) + term.shape",
            "term.shape + (1,) * (rank - term.ndim)",
        ),
    ],
}
