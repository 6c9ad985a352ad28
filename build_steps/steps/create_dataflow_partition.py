from leeboard.build_steps.build import Build
from leeboard.build_steps.folder import PARENT
from leeboard.graph.to_proto import model_proto
from leeboard.invariants.rules.partition_mismatch import check_partition
from leeboard.invariants.snapshot import Snapshot
from leeboard.passes.lower.insert_duplicates import InsertDuplicates
from leeboard.passes.lower.name_layers import NameLayers
from leeboard.passes.lower.partition import partition


def step_create_dataflow_partition(build: Build) -> None:
    """Save the host's graph, and carry on with the accelerator's, its forks made explicit."""
    parts = partition(build.passes.model, build.passes.declined, f"{build.passes.step}.onnx")
    build.folder.write(PARENT, model_proto(parts.parent).SerializeToString())
    build.passes.load(parts.accelerator)
    build.report(check_partition(Snapshot(parts.parent), build.passes.snapshot))
    build.passes.run(InsertDuplicates(), NameLayers())
