import math
import re
from dataclasses import dataclass

import onnx_ir as ir

from leeboard.graph.ir_values import static_shape
from leeboard.graph.views import View
from leeboard.passes.base import RewritePass
from leeboard.passes.rewriter import Rewriter
from leeboard.passes.streamline.integers import STREAMLINING, apply_view, is_computed

_EQUATION = re.compile(r"([a-zA-Z]+),([a-zA-Z]+)->([a-zA-Z]+)")


@dataclass(frozen=True)
class EinsumToMatMul(RewritePass):
    """An Einsum of two operands that sums over letters of both is a MatMul between transposes.

    Its equation names the result, has no letter twice in a term, and broadcasts nothing.
    """

    op_types = ("Einsum",)
    contract = STREAMLINING

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        found = _EQUATION.fullmatch(node.attributes.get_string("equation", "").replace(" ", ""))
        operands = list(filter(None, node.inputs))
        if found is None or len(operands) != 2 or operands[0].dtype != ir.DataType.FLOAT:
            return
        left, right, result = found.groups()
        if not is_computed(operands[0]):
            left, right, operands = right, left, operands[::-1]
        shapes = [static_shape(value) or () for value in operands]
        sizes = dict(zip(left + right, shapes[0] + shapes[1]))
        if any(len(set(term)) < len(term) for term in (left, right, result)):
            return
        if [tuple(map(sizes.get, term)) for term in (left, right)] != shapes:
            return
        summed = [letter for letter in left if letter not in result]
        if not summed or set(summed) != set(right) - set(result):
            return
        batch = [letter for letter in result if letter in left and letter in right]
        rows, columns = ([each for each in result if each not in term] for term in (right, left))

        def matrices(term: str, *groups: list[str]) -> View:
            view = View(tuple(sizes[letter] for letter in term))
            order = tuple(term.index(letter) for group in (batch, *groups) for letter in group)
            ends = (math.prod(sizes[letter] for letter in group) for group in groups)
            return view.transpose(order).reshape((*(sizes[letter] for letter in batch), *ends))

        views = matrices(left, rows, summed), matrices(right, summed, columns)
        factors = [apply_view(rewriter, *pair) for pair in zip(operands, views)]
        product = rewriter.node("MatMul", factors)
        back = matrices(result, rows, columns).inverse()
        rewriter.replace(node.outputs[0], apply_view(rewriter, product.outputs[0], back))
        rewriter.succeed(node, product)
