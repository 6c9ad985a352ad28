"""onnxscript's rewrite rules: one rule, its class, a list or a set of them, or a `RewritePass`."""

import inspect
from collections.abc import Iterator
from typing import Any

from leeboard.interop.libraries.adapter import Adapter, derives
from leeboard.interop.libraries.onnx_ir import on_ir


def is_rule_class(item: object) -> bool:
    return derives(item, "onnxscript", "RewriteRuleClassBase")


def returns_rules(item: object) -> bool:
    """Whether it is a function whose annotation says that it returns rules."""
    return inspect.isfunction(item) and "RewriteRule" in str(item.__annotations__.get("return"))


def is_factory(item: Any) -> bool:
    """Whether it returns rules, and needs no argument for that."""
    if not returns_rules(item):
        return False
    return all(p.default is not p.empty for p in inspect.signature(item).parameters.values())


def rules_of(item: Any) -> list[Any]:
    """The rules that an object holds; none if it is no rule and no collection of rules."""
    if isinstance(item, type):
        return []
    if derives(item, "onnxscript", "RewriteRule"):
        return [item]
    if derives(item, "onnxscript", "RewriteRuleSet", "RewritePass"):
        return rules_of(item.rules)
    if isinstance(item, list | tuple) and all(inner := [rules_of(each) for each in item]):
        return [rule for rules in inner for rule in rules]
    return []


def adapter_of(target: Any) -> Adapter | None:
    if not (rules := rules_of(target() if is_factory(target) else target)):
        return None
    from onnx_ir.passes.common import RemoveUnusedNodesPass
    from onnxscript.rewriter.pattern import RewriteRuleSet

    together = RewriteRuleSet(rules)

    def rewrite(model: Any) -> Any:
        together.apply_to_model(model)
        return model

    # As in `onnxscript.rewriter.rewrite`: a rule may leave the nodes that it replaced.
    transform = on_ir(rewrite, RemoveUnusedNodesPass())
    first, *others = (part for rule in rules for part in _parts(rule))
    return Adapter(first, "ir", transform, tuple(others))


def author_of(rule: Any) -> object:
    """The object of a rule's class, or else its replacement function."""
    function = rule._replacement_pattern._function
    return getattr(function, "__self__", function)


def _parts(rule: Any) -> Iterator[object]:
    yield author_of(rule)
    condition = rule._condition_function
    if inspect.isfunction(condition) and "<locals>.always_true" not in condition.__qualname__:
        yield condition
    # The function that drew the pattern is not kept, but its nodes are.
    yield from (str(node.op) for node in rule._target_pattern)
