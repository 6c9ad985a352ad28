"""What a pass is: a frozen dataclass of options, a contract, and edits made through a rewriter."""

import dataclasses
from collections import deque
from typing import ClassVar

import onnx_ir as ir

from leeboard.invariants.contract import Contract
from leeboard.isolation.loops import NeverSettlesError
from leeboard.ops.catalogue import kind
from leeboard.ops.registry import base_op_type, op_class
from leeboard.passes.rewriter import Rewriter

# A pattern may fire this many times for each node before it is judged never to settle.
_REWRITES_A_NODE = 100


@dataclasses.dataclass(frozen=True)
class Pass:
    """A pass. `idempotent` claims that a second run changes nothing, which `check_pass` tests."""

    contract: ClassVar[Contract] = Contract()
    idempotent: ClassVar[bool] = True

    def run(self, rewriter: Rewriter) -> None:
        raise NotImplementedError

    @property
    def name(self) -> str:
        return type(self).__name__

    @property
    def spec(self) -> str:
        """The pass as `leeboard opt -p` takes it."""
        module = type(self).__module__
        prefix = "" if module.startswith("leeboard.passes.") else f"{module}:"
        options = ", ".join(
            f"{field.name}={getattr(self, field.name)!r}"
            for field in dataclasses.fields(self)
            if getattr(self, field.name) != field.default
        )
        return f"{prefix}{self.name}({options})" if options else f"{prefix}{self.name}"

    def __str__(self) -> str:
        return self.spec


@dataclasses.dataclass(frozen=True)
class RewritePass(Pass):
    """A pattern, applied to each node of the main graph until none matches.

    The driver owns the loop: it visits nodes in order, and revisits those next to an edit.
    """

    # The ops to visit, by any of their names; layers without `_hls` or `_rtl`.
    op_types: ClassVar[tuple[str, ...]] = ()

    def rewrite(self, node: ir.Node, rewriter: Rewriter) -> None:
        """Match with guard clauses, then edit. New nodes go before `node`."""
        raise NotImplementedError

    def run(self, rewriter: Rewriter) -> None:
        pending = deque(node for node in rewriter.graph if self._visits(node))
        queued = set(pending)
        budget = _REWRITES_A_NODE * (len(rewriter.graph) + 1)
        while pending:
            node = pending.popleft()
            queued.remove(node)
            if node.graph is not rewriter.graph:
                continue
            rewriter.cursor = node
            rewriter.declined.pop(node, None)
            self.rewrite(node, rewriter)
            touched = rewriter.take_touched()
            budget -= bool(touched)
            if budget < 0:
                raise NeverSettlesError(f"it was still rewriting {node.op_type} nodes at its cap")
            for neighbour in touched:
                if neighbour not in queued and self._visits(neighbour):
                    pending.append(neighbour)
                    queued.add(neighbour)
        rewriter.cursor = None

    def _visits(self, node: ir.Node) -> bool:
        if not self.op_types or kind(node) in self.op_types:
            return True
        known = op_class(node.domain, node.op_type)
        name = base_op_type(node.op_type)
        return known is not None and name in known.op_types and name in self.op_types


@dataclasses.dataclass(frozen=True)
class FixedPoint:
    """Runs its passes, each checked, again and again until a whole round changes nothing."""

    passes: tuple["Stage", ...]
    cap: int = 50


Stage = Pass | FixedPoint
