"""How often `leeboard trace` names the layer in which one constant was corrupted.

Usage: python -m benchmarks.trace_accuracy [--trials N] [--builds DIR]

A trial picks a step, a node and one element of a weight, threshold or scale, and counts if the
network's output then changes. The corrupted checkpoint is traced against its healthy self, and
against the float source. The layer is named if the first divergence is the corrupted node, or the
first node after it whose output has a counterpart. Every healthy step is traced against the source.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.measuring import model_file, print_header, print_row
from leeboard.debug.trace.compare import compare
from leeboard.debug.trace.feeds import carried_over, load_feeds
from leeboard.debug.trace.sides import open_side
from leeboard.graph.constant import Constant
from leeboard.interop.flow_folder import read_build
from leeboard.numerics.executor import Executor
from leeboard.ops.catalogue import kind

MODELS = ("tfc_w2a2", "cnv_w2a2", "resnet8_w4a4")
SAMPLES = 2
# The inputs of each op that are weights, thresholds or scales.
PARAMETERS = {
    **dict.fromkeys(("Quant", "BipolarQuant", "Mul", "Div", "MatMul"), (0, 1)),
    **dict.fromkeys(("Conv", "Gemm", "BatchNormalization", "MultiThreshold", "Thresholding"), (1,)),
    **dict.fromkeys(("MVAU", "VVAU"), (1, 2)),
}
THRESHOLDS = {("MultiThreshold", 1), ("Thresholding", 1), ("MVAU", 2), ("VVAU", 2)}


def corrupted(side, rng):
    """The side with one element of one node's constant changed, and that node."""
    graph = side.own.graph
    places = [
        (node, slot)
        for node in graph.nodes
        for slot in PARAMETERS.get(kind(node), ())
        if slot < len(node.inputs) and node.inputs[slot] in graph.constants
    ]
    node, slot = places[rng.integers(len(places))]
    array = graph.constants[node.inputs[slot]].array.copy()
    place = rng.integers(array.size)
    if (kind(node), slot) in THRESHOLDS:
        array.flat[place] = array.flat[rng.integers(array.size)]
        array.sort(axis=-1)
    elif array.squeeze().ndim > 1:
        array.flat[place] = array.min() if array.flat[place] > 0 else array.max()
    else:
        array.flat[place] *= 1.5
    # Under a new name, since other nodes may share the constant.
    edited = node._replace(inputs=(*node.inputs[:slot], "corrupted", *node.inputs[slot + 1 :]))
    graph = replace(
        graph,
        nodes=tuple(edited if each is node else each for each in graph.nodes),
        initializers=(*graph.initializers, ("corrupted", Constant(array))),
    )
    return replace(side, own=replace(side.own, graph=graph)), edited


def outputs(side, feeds):
    executor = Executor(side.model)
    return np.concatenate([a.ravel() for feed in feeds for a in executor.run(feed).values()])


def names_layer(trace, node):
    first = trace.first_divergence
    return first is not None and node.label in (first.node, *first.unmatched)


def measure(model, build, trials, scratch):
    with np.load(model.with_suffix(".npz")) as arrays:
        np.save(scratch / "samples.npy", arrays["x"][:SAMPLES])
    (source,), feeds = load_feeds([open_side(model)], scratch / "samples.npy")
    steps = [open_side(each.path, each.step) for each in read_build(build).checkpoints]
    fed = [carried_over(feeds, source, step) for step in steps]
    healthy = [outputs(step, own) for step, own in zip(steps, fed)]
    tally = Counter(alarms=sum(bool(compare(source, s, feeds).first_divergence) for s in steps))
    rng = np.random.default_rng(0)
    while tally["trials"] < trials:
        place = rng.integers(len(steps))
        broken, node = corrupted(steps[place], rng)
        if np.array_equal(outputs(broken, fed[place]), healthy[place]):
            continue
        tally["trials"] += 1
        tally["self"] += names_layer(compare(steps[place], broken, fed[place]), node)
        start = time.process_time()
        trace = compare(source, broken, feeds)
        tally["seconds"] += time.process_time() - start
        tally["source"] += names_layer(trace, node)
        tally["node"] += names_layer(trace, node) and trace.first_divergence.node == node.label
        if not names_layer(trace, node):
            print(f"missed: {model.stem} {broken.name} {node.label}", file=sys.stderr)
    counts = (tally[key] for key in ("trials", "self", "source", "node"))
    alarms = f"{tally['alarms']} of {len(steps)}"
    return model.stem, *counts, alarms, f"{tally['seconds'] / trials:.2f}"


def main(trials=100, builds=None):
    named = ("layer named, against itself", "against the source", "of those, the very node")
    print_header("model", "trials", *named, "false alarms on healthy steps", "CPU s a trace")
    with tempfile.TemporaryDirectory() as scratch:
        for place, name in enumerate(MODELS):
            model, build = model_file(name), Path(builds or scratch) / name
            if not build.is_dir():
                command = ["leeboard", "build", model, "-o", build, "--verify", "none"]
                subprocess.run([sys.executable, "-m", *command], check=True, capture_output=True)
            share = len(range(place, trials, len(MODELS)))
            print_row(*measure(model, build, share, Path(scratch)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="over all the models")
    parser.add_argument("--builds", type=Path, help="a folder in which to keep and reuse builds")
    main(**vars(parser.parse_args()))
