"""What the static checks cost: on one pass, as graphs grow, and with large external weights.

    python -m benchmarks.checker_scaling

Each row is measured in a process of its own. Time is CPU seconds without start-up; memory is the
growth of the peak resident set, or the whole peak for the external weights.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from benchmarks.measuring import peak_megabytes, print_header, print_row

SIZES = (10_000, 100_000)
WEIGHT_FILES_GB = 3
_UNARY = ("Relu", "Neg", "Abs")


def _model(nodes, names, prefix, initializers=(), width=8):
    def declared(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width])

    graph = helper.make_graph(
        nodes,
        "g",
        [declared(f"{prefix}0")],
        [declared(names[-1])],
        initializers,
        value_info=[declared(name) for name in names[:-1]],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def chain(count, prefix, edited=False):
    """`edited` changes an op near each end, so that the middle has to be matched by its shape."""
    names = [f"{prefix}{index + 1}" for index in range(count)]
    ops = [_UNARY[index % 3] for index in range(count)]
    if edited:
        ops[3] = ops[-3] = "Sigmoid"
    nodes = [helper.make_node(ops[i], [f"{prefix}{i}"], [names[i]]) for i in range(count)]
    return _model(nodes, names, prefix)


def forks(count, prefix, edited=False):
    """Half of the nodes read the input, and the others sum them up as a tree."""
    leaves = count // 2
    names = [f"{prefix}{index + 1}" for index in range(2 * leaves - 1)]
    ops = ["Sigmoid" if edited and i % 100 == 0 else _UNARY[i % 3] for i in range(leaves)]
    nodes = [helper.make_node(op, [f"{prefix}0"], [name]) for op, name in zip(ops, names)]
    nodes += [
        helper.make_node("Add", names[2 * index : 2 * index + 2], [names[leaves + index]])
        for index in range(leaves - 1)
    ]
    return _model(nodes, names, prefix)


def branches(count, prefix, edited=False):
    """A chain of `If`s, each of whose two branches has one node."""

    def branch(op, index):
        name = f"{prefix}{op}{index}"
        result = helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 8])
        node = helper.make_node(op, [f"{prefix}{index}"], [name])
        return helper.make_graph([node], op, [], [result])

    names = [f"{prefix}{index + 1}" for index in range(count // 3)]
    nodes = [
        helper.make_node(
            "If",
            ["flag"],
            [name],
            then_branch=branch("Sigmoid" if edited and index == 3 else "Neg", index),
            else_branch=branch("Abs", index),
        )
        for index, name in enumerate(names)
    ]
    return _model(nodes, names, prefix, [helper.make_tensor("flag", TensorProto.BOOL, [], [1])])


def external(prefix, folder):
    """A chain of products whose weights, 256 MB each, lie in one file."""
    width, length = 8192, 8192 * 8192 * 4
    count = WEIGHT_FILES_GB * 2**30 // length
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(count * length)
    names = [f"{prefix}{index + 1}" for index in range(count)]
    weights = []
    for index, name in enumerate(names):
        tensor = TensorProto(name=f"w{name}", data_type=TensorProto.FLOAT, dims=[width, width])
        tensor.data_location = TensorProto.EXTERNAL
        place = {"location": "weights.bin", "offset": index * length, "length": length}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        weights.append(tensor)
    nodes = [
        helper.make_node("MatMul", [f"{prefix}{index}", f"w{name}"], [name])
        for index, name in enumerate(names)
    ]
    return _model(nodes, names, prefix, weights, width)


def quantised(layers):
    """Integer products and thresholds, annotated as a streamlined network is."""
    random = np.random.default_rng(0)
    nodes, weights, datatypes = [], [], {"t0": "UINT2"}
    for index in range(layers):
        matrix = random.integers(-2, 2, (64, 64)).astype(np.float32)
        steps = np.sort(random.integers(-50, 50, (64, 3))).astype(np.float32)
        weights += map(onnx.numpy_helper.from_array, (matrix, steps), (f"w{index}", f"s{index}"))
        nodes += [
            helper.make_node("MatMul", [f"t{index}", f"w{index}"], [f"sum{index}"]),
            helper.make_node(
                "MultiThreshold",
                [f"sum{index}", f"s{index}"],
                [f"t{index + 1}"],
                domain="qonnx.custom_op.general",
                out_dtype="UINT2",
            ),
        ]
        datatypes |= {f"w{index}": "INT2", f"sum{index}": "INT16", f"t{index + 1}": "UINT2"}
    model = _model(nodes, [node.output[0] for node in nodes], "t", weights, 64)
    model.opset_import.add(domain="qonnx.custom_op.general", version=1)
    for name, datatype in datatypes.items():
        annotation = model.graph.quantization_annotation.add(tensor_name=name)
        annotation.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
    return model


def one_pass_ms(rounds=50):
    """As in a build: the graph before is already analysed, and the pass gave its provenance."""
    from dataclasses import replace

    from leeboard.graph.bridges import freeze
    from leeboard.invariants.contract import Contract
    from leeboard.invariants.engine import compare, inspect
    from leeboard.invariants.matching.provenance import Provenance
    from leeboard.invariants.snapshot import Snapshot

    before = Snapshot(freeze(quantised(100)))
    inspect(before)
    provenance = Provenance({name: name for name in before.graph.defined})
    started = time.process_time()
    for _ in range(rounds):
        after = Snapshot(replace(before.model, graph=replace(before.graph)))
        compare(before, after, Contract(), provenance=provenance)
        before = after
    return (time.process_time() - started) / rounds * 1000


def _measure_here(before, after):
    from leeboard import check

    check(chain(9, "a"), chain(9, "b"))
    memory, started = peak_megabytes(), time.process_time()
    findings = check(before, after, allow=["io-names"])
    assert all(finding.severity == "note" for finding in findings), findings
    print(time.process_time() - started, peak_megabytes() - memory, peak_megabytes())


def _measure(before, after, folder, rounds=1):
    """The figures of the quickest round: large graphs suffer most from a busy machine."""
    paths = [folder / "before.onnx", folder / "after.onnx"]
    for path, model in zip(paths, (before, after)):
        path.write_bytes(model.SerializeToString())
    command = [sys.executable, "-m", "benchmarks.checker_scaling", *map(str, paths)]
    outputs = [subprocess.check_output(command) for _ in range(rounds)]
    return min([float(word) for word in output.split()] for output in outputs)


def main():
    print(f"One pass on 200 nodes: {one_pass_ms():.1f} ms\n")
    columns = ("nodes", "seconds", "MB", "time ratio", "memory ratio")
    print_header("graph, every tensor renamed", *columns)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for make, rounds in ((chain, 3), (forks, 3), (branches, 1)):
            first = None
            for count in SIZES:
                pair = make(count, "a"), make(count, "b", True)
                seconds, grown, _ = _measure(*pair, folder, rounds)
                first = first or (seconds, grown)
                ratios = f"{seconds / first[0]:.1f}", f"{grown / first[1]:.1f}"
                print_row(make.__name__, f"{count:,}", f"{seconds:.2f}", f"{grown:.0f}", *ratios)
        seconds, _, peak = _measure(external("a", folder), external("b", folder), folder)
        print(f"\n{WEIGHT_FILES_GB} GB of external weights: {seconds:.1f} s, peak {peak:.0f} MB")


if __name__ == "__main__":
    _measure_here(*sys.argv[1:]) if sys.argv[1:] else main()
