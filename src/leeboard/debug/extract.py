"""Cutting a model between named tensors, and capturing the inputs of the cut."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import UNKNOWN, Declaration, FrozenGraph, FrozenModel
from leeboard.graph.partitions import subgraph
from leeboard.graph.samples import Feed
from leeboard.graph.traversal import downstream, upstream
from leeboard.invariants.snapshot import Snapshot
from leeboard.numerics.executor import Executor
from leeboard.support.errors import LeeboardError, closest


def cut(model: FrozenModel, starts: Sequence[str], ends: Sequence[str]) -> FrozenModel:
    """The nodes that compute `ends` from `starts`, and from any model input that they also need.

    With no `ends`, they are the model's outputs that depend on `starts`.
    """
    graph = model.graph
    starts, ends = _tensors(graph, starts, last=False), _tensors(graph, ends, last=True)
    ends = ends or _outputs_after(graph, starts)
    if not ends:
        raise LeeboardError("the model has no outputs to end the cut at", "name an end with --to")
    if idle := [name for name in ends if name in starts or name not in graph.producers]:
        raise LeeboardError(
            f"no node of the cut would compute {idle[0]!r}", "end it at a later tensor"
        )
    needed = set(upstream(graph, ends, starts))
    nodes = [node for node in graph.nodes if not needed.isdisjoint(node.outputs)]
    read = {name for node in nodes for name in node.reads}
    made = {name for node in nodes for name in node.outputs}
    for name in starts:
        if name not in read:
            raise LeeboardError(
                f"{', '.join(ends)} does not depend on {name!r}, or only through another start",
                "start the cut at tensors that come before its end",
            )
        if name in made:
            raise LeeboardError(
                f"the cut would also compute {name!r}, since it needs another output of "
                f"{graph.producers[name].label}",
                "start it at that output too",
            )
    inputs = [*starts, *(n for n, _ in graph.fed_inputs if n in read and n not in starts)]
    part = subgraph(graph, nodes, inputs, ends)
    constants = tuple(entry for entry in part.initializers if entry[0] not in starts)
    return _with_graph(model, replace(part, initializers=constants))


def expose(model: FrozenModel, names: Sequence[str]) -> FrozenModel:
    """The model with these tensors as further outputs."""
    graph = model.graph
    added = [name for name in _tensors(graph, names, last=True) if name not in dict(graph.outputs)]
    outputs = (*graph.outputs, *(Declaration(name, UNKNOWN) for name in added))
    inner = tuple(entry for entry in graph.value_info if entry.name not in added)
    return _with_graph(model, replace(graph, outputs=outputs, value_info=inner))


def captured(whole: FrozenModel, part: FrozenModel, feeds: Sequence[Feed]) -> dict[str, Array]:
    """What each input of `part` holds when `whole` runs, with a row for each sample."""
    names = [name for name, _ in part.graph.fed_inputs]
    needed = set(upstream(whole.graph, names))
    nodes = [node for node in whole.graph.nodes if not needed.isdisjoint(node.outputs)]
    executor = Executor(replace(whole, graph=subgraph(whole.graph, nodes, [], names)))
    runs = [executor.run(feed) for feed in feeds]
    return {name: np.stack([run[name] for run in runs]) for name in names}


def _tensors(graph: FrozenGraph, names: Sequence[str], *, last: bool) -> list[str]:
    """The named tensors. A node stands for its outputs if `last`, else for its variable inputs."""
    nodes = {node.name: node for node in graph.nodes if node.name}
    found: list[str] = []
    for name in names:
        if name in graph.defined:
            found.append(name)
        elif node := nodes.get(name):
            variable = downstream(graph, dict(graph.fed_inputs))
            fed = [each for each in node.inputs if each in variable]
            found.extend(filter(None, node.outputs if last else fed))
        else:
            near = closest(name, [*graph.defined, *nodes])
            raise LeeboardError(
                f"the model has no tensor or node {name!r}",
                f"did you mean '{near}'?" if near else "`leeboard inspect --nodes` lists them",
            )
    return list(dict.fromkeys(found))


def _outputs_after(graph: FrozenGraph, starts: Sequence[str]) -> list[str]:
    reached = downstream(graph, starts)
    return [name for name, _ in graph.outputs if name in reached] or [n for n, _ in graph.outputs]


def _with_graph(model: FrozenModel, graph: FrozenGraph) -> FrozenModel:
    """The model with this graph, whose ports get the types that the whole model derives."""
    types = Snapshot(model).types

    def typed(ports: Sequence[Declaration]) -> tuple[Declaration, ...]:
        entries = tuple(Declaration(name, types.get(name, own)) for name, own in ports)
        for name, declared in entries:
            if declared.dtype is None and declared.other is None:
                raise LeeboardError(
                    f"the type of {name!r} is neither declared nor derivable",
                    "declare it in the model's value_info, or cut at another tensor",
                )
        return entries

    graph = replace(graph, inputs=typed(graph.inputs), outputs=typed(graph.outputs))
    # Before IR version 4, every initializer had to be listed as an input.
    return replace(model, graph=graph, ir_version=max(model.ir_version, 4))
