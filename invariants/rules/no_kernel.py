from leeboard.graph.frozen import UNKNOWN, FrozenNode
from leeboard.invariants.rule import Change, Example, Findings, Rule, Scope, Snapshot
from leeboard.ops.runtime import PLAIN_DTYPES, lacks_kernel

_Use = tuple[str, tuple[str | None, ...]]


class NoKernel(Rule):
    """A pass brought in a node that onnxruntime cannot run on its types.

    ONNX allows more types for an op than any runtime implements, so the model is valid and no
    longer loads. qonnx and FINN run their standard nodes in onnxruntime too. Nothing is reported
    if the graph had such a node before.
    """

    name = "no-kernel"
    fix = "leave the pattern alone for this element type"
    bad = Example(
        before="g (int32[2,2] a, int32[2,2] b) => (int32[2,2] y) { y = MatMul(a, b) }",
        model="g (int32[2,2] a, int32[2,2] b) => (int32[2,2] y) { y = Gemm(a, b) }",
    )
    good = Example(
        before="g (float[2,2] a, float[2,2] b) => (float[2,2] y) { y = MatMul(a, b) }",
        model="g (float[2,2] a, float[2,2] b) => (float[2,2] y) { y = Gemm(a, b) }",
    )

    def changes(self, change: Change) -> Findings:
        old, new = change.before.memo(_rare_uses), change.after.memo(_rare_uses)
        lacking = [use for use in new if use not in old and _lacks(*new[use])]
        if not lacking or any(_lacks(*place) for place in old.values()):
            return
        for use in lacking:
            node, scope = new[use]
            yield self.on_node(
                node,
                f"onnxruntime has no kernel for {node.op_type} on {use[1][0]}, "
                f"which {node.label}{scope.where} needs",
                why="it had one for every node before the pass",
            )


def _rare_uses(snapshot: Snapshot) -> dict[_Use, tuple[FrozenNode, Scope]]:
    """A node for each op and input types, float32 aside: that one every kernel has."""
    uses: dict[_Use, tuple[FrozenNode, Scope]] = {}
    for scope in snapshot.scopes:
        types = scope.types
        for node in scope.nodes:
            if node.domain or not node.inputs or not node.outputs or id(node) in scope.children:
                continue
            if types.get(node.inputs[0], UNKNOWN).dtype != "float32" and node.op_type != "Cast":
                dtypes = tuple([types.get(name, UNKNOWN).dtype for name in node.inputs if name])
                if PLAIN_DTYPES.issuperset(dtypes) and node.outputs[0] in scope.derived:
                    uses.setdefault((node.op_type, dtypes), (node, scope))
    return uses


def _lacks(node: FrozenNode, scope: Scope) -> bool:
    return lacks_kernel(node, scope.types, scope.opsets)
