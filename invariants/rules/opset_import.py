import onnx

from leeboard.diagnostics.codes.checks import NotChecked
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.rule import Example, Findings, Rule, Scope, Snapshot

_NEWEST = onnx.defs.onnx_opset_version()
# onnx adds one or two a year.
_BEYOND_BELIEF = 100


class OpsetImport(Rule):
    """A node's domain is not among the model's opset imports, or its version does not fit.

    onnx's checker and shape inference refuse such a model, and the op's version is left to
    chance. qonnx and FINN take version 1, so their files often work by luck. A model that
    already lacks the import of one custom domain is not reported again for the next.
    """

    name = "opset-import"
    severity = "warning"
    bad = Example("""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[4] x, float s) => (float[4] y) { y = qonnx.BipolarQuant(x, s) }
    """)
    good = Example("""
        <ir_version: 8, opset_import: ["": 17, "qonnx.custom_op.general": 1]>
        g (float[4] x, float s) => (float[4] y) { y = qonnx.BipolarQuant(x, s) }
    """)

    def flaws(self, snapshot: Snapshot) -> Findings:
        users: dict[str, tuple[FrozenNode, Scope]] = {}
        for scope in snapshot.scopes:
            for node in scope.graph.nodes:
                if node.domain not in scope.opsets:
                    users.setdefault(node.domain, (node, scope))
            for node in scope.anachronisms.values():
                yield self.on_node(
                    node,
                    f"{node.label}{scope.where} has the form that {node.op_type} takes only after "
                    f"opset {scope.opsets['']}",
                    why="it can become hardware, but onnxruntime and onnx's checker refuse it",
                    fix="raise the imported opset",
                )
        yield from self._version_flaws(snapshot.model.opsets.get("", _NEWEST))
        if "" in users:
            node, scope = users.pop("")
            yield self.finding(
                f"{node.label}{scope.where} is a standard op, but no standard opset is imported",
                severity="error",
                fix="add the opset that the graph was written for to opset_import",
            )
        if users:
            node, scope = next(iter(users.values()))
            yield self.finding(
                f"no opset is imported for {', '.join(users)}",
                why=f"{node.label}{scope.where} is of domain {node.domain}",
                fix="add each domain to opset_import along with its first node",
            )

    def _version_flaws(self, version: int) -> Findings:
        if not 0 < version < _BEYOND_BELIEF:
            yield self.finding(
                f"the model imports opset {version}, which does not exist",
                severity="error",
                after=str(version),
                fix="import the opset that the graph was written for",
            )
        elif version > _NEWEST:
            message = f"opset {version} was read as {_NEWEST}, the newest that onnx knows here"
            yield NotChecked.finding(message, after=str(version), fix="upgrade onnx")
