"""The prover on seeded edits of the corpus's models, at each stage of their builds.

    python -m benchmarks.proof_edits [SLIPS [REWRITES [FIRST_SEED]]]

Half of the edited graphs are compared with their own stage, and half with the stage before. Each
witness is replayed in qonnx's executor. A slip that is proved harmless is run on dense inputs.
"""

import io
import json
import sys
import tempfile
import warnings
from collections import Counter
from itertools import count
from pathlib import Path

import numpy as np
import onnx
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_datatypes import InferDataTypes
from qonnx.transformation.infer_shapes import InferShapes

import leeboard
from benchmarks.edits import REWRITES, SLIPS, Editable
from benchmarks.measuring import CORPUS, print_header, print_row
from leeboard.graph.partitions import PARENT_FILE
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.snapshot import snapshot_of
from leeboard.invariants.sources import with_host

STEPS = ("step_streamline", "step_convert_to_hw", "step_set_fifo_depths")
# A model this large gets a tenth of the edits that the others get.
LARGE = 10_000_000


def stages(model, folder):
    """The source, and the whole network after each of the steps."""
    leeboard.build(model, folder, verify="none", stop_step=STEPS[-1])
    paths = [folder / "intermediate_models" / f"{step}.onnx" for step in STEPS]
    assert paths[0].with_name(PARENT_FILE).is_file()
    whole = [model_proto(with_host(snapshot_of(path), path).model) for path in paths]
    return [Editable(each, 0).model for each in (onnx.load(model), *whole)]


def annotated(model):
    """With the shapes and datatypes that qonnx's executor needs."""
    return ModelWrapper(model).transform(InferShapes()).transform(InferDataTypes()).model


def shows_in_qonnx(files):
    """Whether a saved layer witness differs as it says. None where qonnx lacks FINN's layers."""
    record = json.loads(files["witness.json"])
    values = []
    for side in ("before", "after"):
        model = onnx.load_from_string(files[f"layer_{side}.onnx"])
        if any("fpgadataflow" in node.domain for node in model.graph.node):
            return None
        feed = dict(np.load(io.BytesIO(files[f"layer_{side}.npz"])))
        results = execute_onnx(ModelWrapper(annotated(model)), feed)
        values.append(results[record[side]["tensor"]][tuple(record[side]["index"])])
    stated = [record["before"]["value"], record["after"]["value"]]
    return bool(np.allclose(values, stated, rtol=1e-5) and values[1] != record["after"]["expected"])


def trials(graphs, edits, number, first):
    """For each: the edit's name, the graph to compare with, the edited graph, and its node."""
    shares = np.array([0.1 if each[0].ByteSize() > LARGE else 1 for each in graphs.values()])
    for seed in count(first):
        rng = np.random.default_rng([seed, 1])
        name = rng.choice(list(graphs), p=shares / shares.sum())
        stage, edit = rng.integers(len(STEPS) + 1), edits[rng.integers(len(edits))]
        graph = Editable(graphs[name][stage], seed)
        if node := edit(graph):
            earlier = graphs[name][max(stage - rng.integers(2), 0)]
            yield f"{edit.__name__}", (seed, str(name), int(stage)), earlier, graph, node
            if (number := number - 1) <= 0:
                return


def judge_slips(graphs, number, first=0):
    counts = Counter()
    for kind, case, earlier, graph, node in trials(graphs, SLIPS, number, first):
        proof = leeboard.prove(earlier, graph.model)
        outcome = proof.verdict
        if outcome == "proved":
            found = leeboard.check(earlier, graph.model, allow=["io-names"], execute=True)
            outcome = (
                "wrongly proved" if any(f.rule == "value-change" for f in found) else "harmless"
            )
        elif outcome == "refuted":
            outcome = "refuted" if proof.node in graph.layer_of(node) else "refuted elsewhere"
            counts[kind, "whole input"] += proof.inputs is not None
            shown = shows_in_qonnx(proof.witness_files()) if proof.layer else None
            counts[kind, {True: "replayed", False: "false witness", None: ""}[shown]] += 1
        counts[kind, outcome] += 1
        if outcome != "refuted" or shown is False:
            print(kind, case, node.name, outcome, proof, file=sys.stderr)
    return counts


def judge_rewrites(graphs, number, first=0):
    counts = Counter()
    for kind, case, earlier, graph, _ in trials(graphs, REWRITES, number, first):
        proof = leeboard.prove(earlier, graph.model)
        counts[kind, proof.verdict] += 1
        if proof.verdict != "proved":
            print(kind, case, proof, file=sys.stderr)
    return counts


def print_table(counts, columns):
    print_header("edit", *columns)
    for kind in sorted({kind for kind, _ in counts}):
        print_row(kind.replace("_", " "), *(counts[kind, column] for column in columns))
    print_row("all", *(sum(n for (_, c), n in counts.items() if c == each) for each in columns))
    print()


def main(slips=1000, rewrites=200, first=30_000):
    warnings.filterwarnings("ignore", module="qonnx")
    with tempfile.TemporaryDirectory() as folder:
        models = sorted((CORPUS / "models").glob("*.onnx"))
        graphs = {path.stem: stages(path, Path(folder, path.stem)) for path in models}
    outcomes = ("refuted", "refuted elsewhere", "unknown", "harmless", "wrongly proved")
    witnesses = ("whole input", "replayed", "false witness")
    print_table(judge_slips(graphs, slips, first), (*outcomes, *witnesses))
    print_table(judge_rewrites(graphs, rewrites, first), ("proved", "unknown", "refuted"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
