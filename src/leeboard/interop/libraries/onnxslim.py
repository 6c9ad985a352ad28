"""onnxslim's pattern matchers. Its functions run like any on a model or a GraphSurgeon graph."""

from importlib import import_module
from typing import Any

from leeboard.interop.libraries.adapter import Adapter, derives
from leeboard.interop.libraries.surgeon import on_graph


def is_matcher(item: object) -> bool:
    return derives(item, "onnxslim", "PatternMatcher")


def made(kind: type, *arguments: object, **keywords: object) -> Any:
    """A matcher of a class; the one that was registered, as only that knows its opsets."""
    if not arguments and not keywords:
        registered = import_module("onnxslim.core.pattern.registry").get_fusion_patterns()
        for entry in registered.values():
            for matcher in entry if isinstance(entry, list) else [entry]:
                if type(matcher) is kind:
                    return matcher
    # The priority orders matchers, and this one runs alone.
    return kind(*arguments, **keywords) if arguments or keywords else kind(1)


def adapter_of(target: Any) -> Adapter | None:
    if not is_matcher(target):
        return None
    passes = import_module("onnxslim.core.optimization")

    def fuse(graph: Any, _: object) -> None:
        passes.graph_fusion(graph, {target.name: [target]})

    ops = tuple(node.op for node in target.pattern.nodes)
    return Adapter(target, "surgeon", on_graph(fuse, passes.gs), ops)
