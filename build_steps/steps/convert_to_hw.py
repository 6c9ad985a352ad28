from collections.abc import Iterator

from leeboard.build_steps.build import Build
from leeboard.graph.bridges import as_ir
from leeboard.invariants.finding import Finding
from leeboard.passes import lower
from leeboard.passes.lower.fuse_thresholds import FuseThresholds, fusable_unit
from leeboard.passes.lower.name_layers import NameLayers
from leeboard.passes.lower.partition import Declined, Partition, partition, why_on_host


def step_convert_to_hw(build: Build) -> None:
    """Turn integer operators into layers, and say which products stay on the host, and why."""
    build.passes.run(*lower.TO_LAYERS)
    if not _thresholds_stand_alone(build):
        build.passes.run(FuseThresholds())
    build.passes.run(NameLayers())
    declined = build.passes.declined
    build.report(_products_on_host(partition(build.passes.model, declined, ""), declined))
    build.report(build.verifier.lowered(build.passes.model))


def _thresholds_stand_alone(build: Build) -> bool:
    if build.config.standalone_thresholds is not None or build.folding_file is None:
        return bool(build.config.standalone_thresholds)
    layers = [node for node in as_ir(build.passes.source).graph if node.op_type == "Thresholding"]
    fusable = sum(fusable_unit(node) is not None for node in layers)
    return bool(build.folding_file.standalone_thresholds(fusable, len(layers) - fusable))


def _products_on_host(parts: Partition, declined: Declined) -> Iterator[Finding]:
    for nodes, where in ((parts.before, "before"), (parts.after, "after")):
        for node in nodes:
            if node.op_type not in ("Conv", "ConvTranspose", "MatMul", "Gemm", "MVAU", "VVAU"):
                continue
            why = why_on_host(node, declined)
            yield Finding(
                "stays-on-host",
                "note" if where == "before" else "warning",
                f"{node.label} ({node.op_type}) stays on the host, {where} the accelerator",
                node=node.label,
                why=why,
                fix="declare the input's grid with --input-datatype and --input-scale"
                if "float input" in why
                else "quantise its input and its weights, and use only ops that hardware has",
            )
