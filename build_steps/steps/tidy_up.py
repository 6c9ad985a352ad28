from leeboard.build_steps.build import Build
from leeboard.graph.annotations import declared_datatype
from leeboard.graph.frozen import FrozenGraph
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.traits import Trait
from leeboard.passes import tidy
from leeboard.passes.streamline.infer_datatypes import InferDatatypes
from leeboard.passes.tidy.declare_inputs import DeclareInput
from leeboard.passes.tidy.insert_topk import InsertTopK
from leeboard.support.errors import LeeboardError


def step_tidy_up(build: Build) -> None:
    """Apply what the config says of inputs and outputs; infer shapes and datatypes."""
    config = build.config
    if config.input_datatype:
        build.passes.run(DeclareInput(config.input_datatype, config.input_scale, config.input_name))
    if config.topk:
        build.passes.run(InsertTopK(config.topk))
    build.passes.run(tidy.InferShapes(), InferDatatypes())
    _require_quantisers(build.passes.model.graph)


def _require_quantisers(graph: FrozenGraph) -> None:
    declared = (declared_datatype(graph, name) for name in graph.annotations)
    if any(datatype and datatype.is_integer for datatype in declared):
        return
    if any(has(node, Trait.QUANTISER) or is_hardware(node) for node in graph.nodes):
        return
    products = (node for node in graph.nodes if has(node, Trait.PRODUCT))
    first = next(products, None) or next(iter(graph.nodes), None)
    example = f": node {first.label} ({first.op_type}) computes in floats" if first else ""
    raise LeeboardError(
        f"this is a float model with no quantisers{example}",
        "quantise weights and activations, with Brevitas for one, and export as QONNX or QCDQ",
    )
