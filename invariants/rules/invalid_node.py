from leeboard.graph.frozen import FrozenNode
from leeboard.hardware.design import Layer
from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.rule import Example, Finding, Findings, Rule, Scope, Snapshot
from leeboard.ops.finn.matrix import MVAU
from leeboard.ops.finn.plumbing import Duplicate, Split


class InvalidNode(Rule):
    """A node contradicts its op's definition.

    Its inputs have types that the op does not take or shapes that do not fit, an attribute is
    missing or out of range, or the imported opset has no such op.
    """

    name = "invalid-node"
    follows = ("dtype-drift", "shape-drift", "initializer-dtype", "invalid-node", "invalid-dim")
    bad = Example("g (float[2,3] a, float[4,5] b) => (float[2,5] y) { y = MatMul(a, b) }")
    good = Example("g (float[2,4] a, float[4,5] b) => (float[2,5] y) { y = MatMul(a, b) }")

    def flaws(self, snapshot: Snapshot) -> Findings:
        yield from super().flaws(snapshot)
        scope = snapshot.main
        for layer in snapshot.memo(hardware_layers).layers:
            if id(layer.node) not in scope.invalid and (problem := _layer_problem(layer)):
                yield self._invalid(layer.node, problem, scope)

    def scope_flaws(self, scope: Scope) -> Findings:
        for error in scope.invalid.values():
            if not scope.mistyped_constant(error.node):
                yield self._invalid(error.node, error.problem, scope)

    def _invalid(self, node: FrozenNode, problem: str, scope: Scope) -> Finding:
        call = f"{node.op_type}({', '.join(node.inputs[:6])})"
        return self.on_node(
            node,
            f"{node.label}{scope.where} is not a valid {call}: {problem}",
            why=f"it reads {scope.operands(node)}",
        )


def _layer_problem(layer: Layer) -> str | None:
    """What code generation refuses, though the layer's outputs have types."""
    node, op = layer.node, layer.op
    if isinstance(op, Duplicate | Split) and len(op.out_streams) != len(node.outputs):
        return f"it sends {len(op.out_streams)} streams, but has {len(node.outputs)} outputs"
    if isinstance(op, MVAU) and op.parameter_types:
        weights, due = layer.constants.get(1), [op.width, op.height]
        if weights is not None and len(weights.shape) == 2 and list(weights.shape) != due:
            return f"its weights are {list(weights.shape)}, but [MW, MH] is {due}"
    return None
