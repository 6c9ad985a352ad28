"""From integer arithmetic to a graph of layers, apart from the host's."""

from collections.abc import Iterator
from dataclasses import asdict

from leeboard.artifacts.folder import PARENT
from leeboard.build_steps.build import Build
from leeboard.diagnostics.codes.build import StaysOnHost
from leeboard.diagnostics.finding import Finding
from leeboard.graph.bridges import as_ir
from leeboard.graph.partitions import joined, partition_calls
from leeboard.graph.source_nodes import source_of
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot
from leeboard.passes import lower
from leeboard.passes.lower.fuse_thresholds import FuseThresholds, fusable_unit
from leeboard.passes.lower.host_nodes import host_nodes
from leeboard.passes.lower.insert_duplicates import InsertDuplicates
from leeboard.passes.lower.name_layers import NameLayers
from leeboard.passes.lower.obstacles import Diagnosis
from leeboard.passes.lower.partition import Partition, partition


def step_convert_to_hw(build: Build) -> None:
    """Turn integer operators into layers, and say which products stay on the host, and why."""
    build.passes.run(*lower.TO_LAYERS)
    if not _thresholds_stand_alone(build):
        build.passes.run(FuseThresholds())
    build.passes.run(NameLayers())
    parts, diagnosis = _partitioned(build)
    build.report(_products_on_host(parts, diagnosis))
    build.report(build.verifier.lowered(build.passes.model))


def _thresholds_stand_alone(build: Build) -> bool:
    if build.config.standalone_thresholds is not None or build.folding_file is None:
        return bool(build.config.standalone_thresholds)
    layers = [node for node in as_ir(build.passes.source).graph if node.op_type == "Thresholding"]
    fusable = sum(fusable_unit(node) is not None for node in layers)
    return bool(build.folding_file.standalone_thresholds(fusable, len(layers) - fusable))


def _partitioned(build: Build) -> tuple[Partition, Diagnosis]:
    """The present model cut in two. If it cannot be, the error names all that is in the way."""
    diagnosis = Diagnosis(as_ir(build.passes.source).graph, build.passes.declined)
    if (parts := partition(build.passes.model, f"{build.passes.step}.onnx")) is None:
        raise diagnosis.refusal()
    return parts, diagnosis


def _products_on_host(parts: Partition, diagnosis: Diagnosis) -> Iterator[Finding]:
    before = {node.name for node in parts.before}
    for node in diagnosis.products:
        source, obstacle = source_of(node), diagnosis.behind(node)
        where = "before" if node.name in before else "after"
        subject = "" if obstacle is None or obstacle.node is node else f"{obstacle.source}: "
        yield StaysOnHost.finding(
            f"{source} stays on the host, {where} the accelerator",
            severity="note" if where == "before" else "warning",
            node=source.name,
            why=subject + obstacle.why if obstacle else None,
            fix=subject + obstacle.fix if obstacle else None,
        )


def step_create_dataflow_partition(build: Build) -> None:
    """Save the host's graph, and carry on with the accelerator's, its forks made explicit."""
    parts, diagnosis = _partitioned(build)
    on_host = host_nodes(diagnosis, {node.name for node in parts.before})
    document = {"format_version": 1, "host_nodes": [asdict(node) for node in on_host]}
    build.folder.write_json("report/host_nodes.json", document)
    build.folder.write(PARENT, model_proto(parts.parent).SerializeToString())
    if build.prover:
        (call,) = partition_calls(parts.parent.graph)
        whole = joined(parts.parent, call, parts.accelerator)
        build.prover.record(build.passes.snapshot, Snapshot(whole))
    build.passes.load(parts.accelerator)
    build.report(check_partition(Snapshot(parts.parent), build.passes.snapshot))
    build.passes.run(InsertDuplicates(), NameLayers())
