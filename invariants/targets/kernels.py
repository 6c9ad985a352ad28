"""Asking the installed onnxruntime whether it can load a node. Nothing is run."""

from collections.abc import Hashable
from dataclasses import replace

from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenNode, TensorType
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.snapshot import Snapshot
from leeboard.invariants.targets.limits import Excess
from leeboard.ops.runtime import open_session

_FLOAT = TensorType("float32")
_PROBE = FrozenGraph(
    (FrozenNode("Identity", ("x",), ("y",), {}),),
    (Declaration("x", _FLOAT),),
    (Declaration("y", _FLOAT),),
)


class Kernels:
    def __init__(self, snapshot: Snapshot) -> None:
        self._model, self._scope, self._types = snapshot.model, snapshot.main, snapshot.types
        self._answers: dict[Hashable, str | None] = {}
        # Why it refuses the model's versions, and so every node.
        self.version_refusal = self._load(_PROBE)

    def excess(self, node: FrozenNode) -> Excess | None:
        types = {name: self._types.get(name, UNKNOWN)._replace(shape=None) for name in node.reads}
        if excess := self._scope.excess_of(node):
            return Excess(excess, unknown=True)
        if UNKNOWN in types.values():
            return Excess("the types of its inputs are not known", unknown=True)
        signature = tuple(types.get(name) for name in node.inputs), tuple(map(bool, node.outputs))
        attrs = id(node) if node.subgraphs else tuple(node.attrs.items())
        key = (node.domain, node.op_type, node.overload, signature, attrs)
        if key not in self._answers:
            inputs = tuple(Declaration(*entry) for entry in types.items())
            outputs = tuple(Declaration(name, UNKNOWN) for name in node.outputs if name)
            self._answers[key] = self._load(FrozenGraph((node,), inputs, outputs))
        if (answer := self._answers[key]) is None:
            return None
        if "NOT_IMPLEMENTED" in answer:
            dtypes = ", ".join(dict.fromkeys(str(entry.dtype) for entry in types.values()))
            return Excess(f"onnxruntime has no kernel for {node.op_type} on {dtypes}")
        if "not a registered" in answer or "No opset import" in answer or "No Op reg" in answer:
            return Excess(f"onnxruntime does not know the op {node.op_type}")
        return Excess(f"onnxruntime rejects this {node.op_type}", detail=answer)

    def _load(self, graph: FrozenGraph) -> str | None:
        serialised = model_proto(replace(self._model, graph=graph)).SerializeToString()
        try:
            open_session(serialised)
        except Exception as error:  # onnxruntime's errors share no base class
            return " ".join(str(error).split())
        return None
