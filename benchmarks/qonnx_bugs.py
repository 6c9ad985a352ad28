"""Which known faults of qonnx 1.0.0 `leeboard lint` finds, given only a transformation's name.

    python -m benchmarks.qonnx_bugs [--seed N] [WORD...]

A fault counts as found if a finding of the right rule has a smallest graph with what the fault
needs. The search knows nothing of this list. WORDs pick the transformations whose names have them.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime

from leeboard.graph.bridges import freeze
from leeboard.graph.dtypes import numpy_dtype
from leeboard.graph.frozen import FrozenGraph, FrozenModel
from leeboard.graph.to_proto import model_proto

BROKEN = "dangling-tensor invalid-node shape-drift cannot-run runtime-mismatch value-change"
UNSOUND = "annotation-unsound runtime-mismatch"
MISTYPED = "dtype-drift invalid-node initializer-dtype"


class Bug(NamedTuple):
    what: str
    rules: str
    shows: Callable[[FrozenGraph], object]


class Fault(NamedTuple):
    rule: str
    before: FrozenModel
    after: FrozenModel | None


def has(*op_types):
    return lambda graph: set(op_types) <= {node.op_type for node in graph.nodes}


def has_type(dtype):
    return lambda graph: any(found.dtype == dtype for found in graph.declared.values())


def is_not_float32(graph):
    return any(found.dtype != "float32" for _, found in graph.fed_inputs)


def gives_no_float32(graph):
    return graph.outputs[0].type.dtype != "float32"


def has_attr(name, *values):
    return lambda graph: any(node.attrs.get(name) in values for node in graph.nodes)


def both(*tests):
    return lambda graph: all(test(graph) for test in tests)


def forks(graph):
    return any(len(readers) > 1 for readers in graph.consumers.values())


def forks_plainly(graph):
    plain = not is_dynamic(graph) and not any(node.subgraphs for node in graph.nodes)
    return plain and any(len(graph.consumers.get(name, ())) > 1 for name in graph.producers)


def repeats_input(graph):
    return any(len(set(node.inputs)) < len(node.inputs) for node in graph.nodes)


def shares_constant(graph):
    return any(len(graph.consumers.get(name, ())) > 1 for name in graph.constants)


def subgraph_reads(kind):
    return lambda graph: any(
        name in getattr(graph, kind)
        for node in graph.nodes
        for inner in node.subgraphs
        for name in inner.outer_reads
    )


def is_dynamic(graph):
    return any(found.static_shape is None for _, found in graph.fed_inputs)


def widens(graph):
    types = graph.declared
    binary = [node for node in graph.nodes if node.op_type in ("Add", "Sub", "Mul", "Div")]
    return any(types[node.inputs[0]].shape != types[node.outputs[0]].shape for node in binary)


def quantises_by_channel(graph):
    scales = [graph.constants.get(n.inputs[1]) for n in graph.nodes if n.op_type == "Quant"]
    return any(scale is not None and scale.size > 1 for scale in scales)


def scales_product(graph):
    return any(node.attrs.get(key, 1) % 1 for node in graph.nodes for key in ("alpha", "beta"))


def has_one_sample(graph):
    return all(found.shape[:1] == (1,) for _, found in graph.fed_inputs)


def has_old_domain(graph):
    return any(node.domain == "onnx.brevitas" for node in graph.nodes)


def anything(_):
    return True


BUGS = {
    "transformation.batchnorm_to_affine:BatchNormToAffine": [
        Bug("new tensors are always float32", MISTYPED, is_not_float32),
        Bug("a lone Unsqueeze is dropped", f"{BROKEN} pass-crashed", has("Unsqueeze")),
    ],
    "transformation.channels_last:ConvertToChannelsLastAndClean": [
        Bug(
            "transB=0 is read as true",
            f"{BROKEN} pass-crashed",
            both(has_attr("transB", 0), lambda g: not has_attr("transA", 1)(g)),
        ),
        Bug("a per-channel scale stays NCHW", f"{BROKEN} invalid-scale", quantises_by_channel),
        Bug("one branch of a fork is transposed", BROKEN, forks_plainly),
    ],
    "util.cleanup:cleanup_model": [
        Bug("the new domain is not imported", "opset-import", has_old_domain),
        Bug("a repeated input is half renamed", f"{BROKEN} pass-crashed", repeats_input),
    ],
    "transformation.general:GiveUniqueNodeNames": [
        Bug("a subgraph's constant is deleted", "dangling-tensor", subgraph_reads("constants")),
    ],
    "transformation.general:GiveReadableTensorNames": [
        Bug("a repeated input is half renamed", "dangling-tensor", repeats_input),
    ],
    "transformation.general:ConvertDivToMul": [
        Bug("the reciprocal keeps its datatype", "annotation-unsound", has("Div")),
    ],
    "transformation.general:ConvertSubToAdd": [
        Bug("a shared constant is negated", "value-change", shares_constant),
        Bug("the negation keeps its datatype", "annotation-unsound", has("Sub")),
    ],
    "transformation.double_to_single_float:DoubleToSingleFloat": [
        Bug("only initializers are converted", MISTYPED, has_type("float64")),
    ],
    "transformation.fold_constants:FoldConstants": [
        Bug(
            "a constant output is lost",
            "dangling-tensor",
            lambda g: not subgraph_reads("defined")(g),
        ),
        Bug("a dynamic dim becomes 0", f"{BROKEN} invalid-dim", both(has("Shape"), is_dynamic)),
    ],
    "transformation.remove:RemoveIdentityOps": [
        Bug("an operand that broadcasts is dropped", BROKEN, widens),
        Bug("a zero-width Pad loops for ever", "never-settles", has("Pad")),
    ],
    "transformation.remove:RemoveUnusedNodes": [
        Bug("a subgraph's operand is removed", "dangling-tensor", subgraph_reads("producers")),
    ],
    "transformation.infer_datatypes:InferDataTypes": [
        Bug("Gemm's factors are ignored", UNSOUND, both(has("Gemm"), scales_product)),
    ],
    "transformation.insert:InsertIdentity('y', 'consumer')": [
        Bug("the new output has no datatype", "annotation-lost", anything),
    ],
    "transformation.lower_convs_to_matmul:LowerConvsToMatMul": [
        Bug("new tensors are always float32", MISTYPED, is_not_float32),
        Bug(
            "SAME is padded wrongly",
            BROKEN,
            both(has_attr("auto_pad", "SAME_UPPER", "SAME_LOWER"), has_one_sample),
        ),
    ],
    "transformation.channels_last:MoveMulPastFork": [
        Bug("the copy repeats the node's name", "duplicate-node-name", has("Mul")),
    ],
    "transformation.change_3d_tensors_to_4d:Change3DTo4DTensors": [
        Bug("LogSoftmax keeps its axis", "value-change", has("LogSoftmax")),
    ],
    "transformation.insert_topk:InsertTopK(k=1)": [
        Bug("the values are always float32", MISTYPED, gives_no_float32),
    ],
    "transformation.quant_constant_folding:FoldTransposeIntoQuantInit": [
        Bug("a second reader is left dangling", "dangling-tensor", both(has("Transpose"), forks)),
    ],
}


def lint(spec: str, seed: int) -> tuple[dict, list[Fault]]:
    """The command's summary of the pass, and its errors and warnings, read from its reproducers."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--seed", str(seed), "--format", "json", "--save-to", folder]
        done = subprocess.run(
            [sys.executable, "-m", "leeboard", "lint", spec, *options], stdout=subprocess.PIPE
        )
        report, faults = json.loads(done.stdout), []
        for finding in report["findings"]:
            if finding["severity"] != "note" and finding["reproducer"]:
                files = (
                    Path(finding["reproducer"], f"{side}.onnx") for side in ("before", "after")
                )
                models = (freeze(onnx.load(file)) if file.exists() else None for file in files)
                faults.append(Fault(finding["rule"], *models))
    return report["passes"][0], faults


def showing(bug: Bug, faults: list[Fault]) -> Fault | None:
    shown = [f for f in faults if f.rule in bug.rules.split() and bug.shows(f.before.graph)]
    return min(shown, key=lambda fault: len(fault.before.graph.nodes), default=None)


def witness(fault: Fault) -> str:
    """Who else, apart from Leeboard's checker, sees the fault in its smallest graph."""
    if fault.after is None:
        return "running it"
    before, after = model_proto(fault.before), model_proto(fault.after)
    rng = np.random.default_rng(0)
    feed = {
        name: np.asarray(
            3 * rng.normal(size=[dim if isinstance(dim, int) else 2 for dim in found.shape])
        ).astype(numpy_dtype(found.dtype))
        for name, found in fault.before.graph.fed_inputs
    }
    standard = not any(node.domain for model in (before, after) for node in model.graph.node)
    if standard and (old := outputs(before, feed)) is not None:
        new = outputs(after, feed)
        if new is None:
            return "onnxruntime rejects it"
        if any(a.size != b.size or not np.allclose(a.ravel(), b.ravel()) for a, b in zip(old, new)):
            return "onnxruntime computes other values"
    return "onnx's checker" if is_valid(before) and not is_valid(after) else "definition"


def outputs(model, feed):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except Exception:  # onnxruntime's errors share no base class
        return None
    # A transformation may rename the inputs, or give them another axis.
    given = {}
    for port, array in zip(session.get_inputs(), feed.values()):
        given[port.name] = array.reshape(array.shape + (1,) * (len(port.shape) - array.ndim))
    try:
        return session.run(None, given)
    except Exception:
        return None


def is_valid(model):
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    print("| transformation | fault | found as | nodes | confirmed by | graphs | CPU s |")
    print("|---" * 7 + "|")
    sizes, total = [], 0
    for spec, bugs in BUGS.items():
        if options.words and not any(word in spec for word in options.words):
            continue
        summary, faults = lint(f"qonnx.{spec}", options.seed)
        name = spec.partition(":")[2].partition("(")[0]
        for bug in bugs:
            total += 1
            result = "missed | | "
            if fault := showing(bug, faults):
                sizes.append(len(fault.before.graph.nodes))
                result = f"{fault.rule} | {sizes[-1]} | {witness(fault)}"
            cost = f"{summary['graphs']} | {summary['seconds']:.1f}"
            print(f"| {name} | {bug.what} | {result} | {cost} |", flush=True)
    print(
        f"\nFound {len(sizes)} of {total}; {sum(size <= 5 for size in sizes)} reproducers have "
        f"5 nodes or fewer (median {statistics.median(sizes or [0]):g})."
    )


if __name__ == "__main__":
    main(sys.argv[1:])
