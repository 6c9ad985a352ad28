from dataclasses import asdict

from leeboard.artifacts.folder import PARENT
from leeboard.build_steps.build import Build
from leeboard.build_steps.steps.convert_to_hw import partitioned
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot
from leeboard.passes.lower.host_nodes import host_nodes
from leeboard.passes.lower.insert_duplicates import InsertDuplicates
from leeboard.passes.lower.name_layers import NameLayers


def step_create_dataflow_partition(build: Build) -> None:
    """Save the host's graph, and carry on with the accelerator's, its forks made explicit."""
    parts, diagnosis = partitioned(build)
    on_host = host_nodes(diagnosis, {node.name for node in parts.before})
    document = {"format_version": 1, "host_nodes": [asdict(node) for node in on_host]}
    build.folder.write_json("report/host_nodes.json", document)
    build.folder.write(PARENT, model_proto(parts.parent).SerializeToString())
    build.passes.load(parts.accelerator)
    build.report(check_partition(Snapshot(parts.parent), build.passes.snapshot))
    build.passes.run(InsertDuplicates(), NameLayers())
