"""Sides that another program runs: the simulators, and onnxruntime's optimiser."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace

from leeboard.artifacts.network import Network, RunOptions
from leeboard.debug.trace.compare import StoppedError
from leeboard.debug.trace.sides import Side
from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import Array
from leeboard.graph.frozen import FrozenNode
from leeboard.graph.samples import Feed
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.values.run import executor_of
from leeboard.ops.runtime import open_session
from leeboard.support.errors import LeeboardError


def backend_side(network: Network, backend: str) -> Side:
    """The whole network, with the accelerator's streams as that back end gives them."""
    python = Side(backend, network.accelerator, network.parent)
    if backend == "python":
        return python

    def record(feeds: Sequence[Feed], _start: int) -> list[dict[str, Array]]:
        names = [name for name, _ in network.parent.graph.fed_inputs]
        sent = network.host_before([dict(zip(names, feed.values())) for feed in feeds])
        run = network.accelerate(network.streams(sent), backend, RunOptions(taps=True))
        if run.findings:
            raise StoppedError(run.findings[0])
        outputs = zip((link.tensor for link in network.design.outputs), run.outputs)
        taps = {**run.tensors, **dict(outputs)}
        return [
            _around(python, feed, {name: rows[place] for name, rows in taps.items()})
            for place, feed in enumerate(feeds)
        ]

    return replace(python, recorder=record)


def _around(python: Side, feed: Feed, taps: Mapping[str, Array]) -> dict[str, Array]:
    """The tapped streams, and the host's tensors before and after them."""

    def tapped(node: FrozenNode, values: Mapping[str, Array]) -> dict[str, Array]:
        return {
            name: taps[name].reshape(values[name].shape).astype(values[name].dtype)
            for name in node.outputs
            if name in taps
        }

    return executor_of(python.snapshot).attempt(feed, tapped).values


def optimised_side(side: Side) -> Side:
    """The graph that onnxruntime makes of a model. Tapping the original would stop its fusions."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/optimised.onnx"
        try:
            open_session(model_proto(side.model).SerializeToString(), path)
        except Exception as error:  # onnxruntime's errors share no base class
            raise LeeboardError(
                f"onnxruntime cannot load {side.name}: {' '.join(str(error).split())}",
                "give a model of standard ops, such as a QCDQ export",
            ) from error
        return Side(f"{side.name}, optimised by onnxruntime", freeze(path))
