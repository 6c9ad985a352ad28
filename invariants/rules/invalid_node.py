from collections.abc import Iterator

from leeboard.invariants.examples import Example
from leeboard.invariants.finding import Finding
from leeboard.invariants.rule import Rule
from leeboard.invariants.scope import Scope


class InvalidNode(Rule):
    """A node contradicts its op's definition.

    Its inputs have types that the op does not take or shapes that do not fit, an attribute is
    missing or out of range, or the imported opset has no such op.
    """

    name = "invalid-node"
    follows = ("dtype-drift", "shape-drift", "initializer-dtype", "invalid-node", "invalid-dim")
    bad = Example("g (float[2,3] a, float[4,5] b) => (float[2,5] y) { y = MatMul(a, b) }")
    good = Example("g (float[2,4] a, float[4,5] b) => (float[2,5] y) { y = MatMul(a, b) }")

    def scope_flaws(self, scope: Scope) -> Iterator[Finding]:
        for error in scope.invalid:
            node = error.node
            if scope.mistyped_constant(node):
                continue
            call = f"{node.op_type}({', '.join(node.inputs[:6])})"
            yield self.finding(
                f"{node.label}{scope.where} is not a valid {call}: {error.problem}",
                tensor=next(iter(node.outputs), None),
                node=node,
                why=f"it reads {scope.operands(node)}",
            )
