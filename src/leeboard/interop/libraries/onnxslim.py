"""onnxslim's pattern matchers. Its functions run like any on a model or a GraphSurgeon graph."""

import copy
from importlib import import_module
from typing import Any

import onnx

from leeboard.graph.bridges import freeze
from leeboard.interop.libraries.adapter import Adapter, Transform, derives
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
        inputs = list(graph.inputs)
        passes.graph_fusion(graph, {target.name: [target]})
        # It drops unread inputs, whether or not the pattern matched.
        graph.inputs = inputs

    ops = tuple(node.op for node in target.pattern.nodes)
    return Adapter(target, "surgeon", on_graph(fuse, passes.gs), ops)


def keeping_inputs(transform: Transform) -> Transform:
    """onnxslim drops, on purpose, the inputs that nothing reads any more. They are put back."""

    def run(model: onnx.ModelProto) -> onnx.ModelProto:
        inputs = [copy.copy(port) for port in model.graph.input]
        fed = {name for name, _ in freeze(model).graph.fed_inputs}
        result = transform(model)
        graph, kept = freeze(result).graph, {port.name: port for port in result.graph.input}
        unread = fed - graph.defined - {*graph.outer_reads}
        if unread and kept.keys() <= {port.name for port in inputs}:
            ports = [kept.get(p.name, p) for p in inputs if p.name in kept or p.name in unread]
            del result.graph.input[:]
            result.graph.input.extend(ports)
        return result

    return run
