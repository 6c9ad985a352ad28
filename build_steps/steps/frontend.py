"""From the source model to integer arithmetic."""

import onnx_ir as ir

from leeboard.artifacts.folder import REFERENCE
from leeboard.build_steps.build import Build
from leeboard.diagnostics.finding import at_least
from leeboard.graph.annotations import declared_datatype
from leeboard.graph.bridges import as_ir
from leeboard.graph.from_ir import frozen_node
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenModel
from leeboard.graph.ir_values import static_shape
from leeboard.graph.source_nodes import source_of
from leeboard.invariants.engine import inspect
from leeboard.ops.base import UnsupportedOpError
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.infer import infer_node
from leeboard.ops.qonnx.threshold_layouts import threshold_axes
from leeboard.ops.traits import Trait
from leeboard.ops.windows import Window, runtimes_disagree
from leeboard.passes import streamline, tidy
from leeboard.passes.streamline.infer_datatypes import InferDatatypes
from leeboard.passes.tidy.correct_pool_shapes import CorrectPoolShapes
from leeboard.passes.tidy.declare_inputs import DeclareInput
from leeboard.passes.tidy.drop_batch import DropBatch
from leeboard.passes.tidy.drop_false_datatypes import DropFalseDatatypes
from leeboard.passes.tidy.expand_qonnx_ops import ExpandQonnxOps
from leeboard.passes.tidy.expand_qoperators import ExpandQOperators
from leeboard.passes.tidy.fix_batch import FixBatch
from leeboard.passes.tidy.insert_topk import InsertTopK
from leeboard.passes.tidy.match_topk_to_opset import MatchTopKToOpset
from leeboard.passes.tidy.normalise_domains import NormaliseDomains
from leeboard.passes.tidy.qcdq_to_quant import QcdqToQuant
from leeboard.passes.tidy.sort_nodes import SortNodes
from leeboard.passes.tidy.upgrade_layers import UpgradeLayers
from leeboard.support.errors import LeeboardError

# A tensor of more elements than this is a mistake: 64 channels of a 4K frame have half as many.
MAX_ELEMENTS = 1 << 30
# Before this, elementwise ops did not broadcast.
_OLDEST_OPSET = 7


def step_qonnx_to_finn(build: Build) -> None:
    """Import: standard ops and QONNX's quantisers, static shapes for one sample."""
    passes = build.passes
    passes.run(SortNodes(), NormaliseDomains(), FixBatch(), MatchTopKToOpset(), CorrectPoolShapes())
    source = passes.model
    _require_static_inputs(source)
    passes.run(ExpandQOperators())
    expanded = passes.model
    passes.run(DropFalseDatatypes(), *tidy.PIPELINE)
    _require_one_meaning(as_ir(passes.source), passes.model)
    passes.run(UpgradeLayers(), ExpandQonnxOps(), QcdqToQuant(), tidy.FoldConstants())
    batched = passes.model
    passes.run(DropBatch())
    _require_sane_sizes(passes.model.graph)
    _require_known_ops(as_ir(passes.source), passes.model)
    if flaws := at_least(inspect(passes.snapshot), "error"):
        told = [flaw.message + (f" ({flaw.why})" if flaw.why else "") for flaw in flaws]
        raise LeeboardError(
            "the model is not valid: " + "\n  ".join(told),
            "export it again; `leeboard check` on the file shows each fault with its remedy",
        )
    build.report(build.verifier.imported(source, expanded, batched, passes.model.graph))


def _require_static_inputs(model: FrozenModel) -> None:
    if not model.graph.fed_inputs or not model.graph.outputs:
        raise LeeboardError("the model has no input or no output", "export the whole network")
    for name, declared in model.graph.fed_inputs:
        shape = declared.static_shape
        if not declared.dtype or not shape or min(shape) < 1:
            raise LeeboardError(
                f"input {name!r} is {declared}, and an accelerator needs fixed, positive sizes",
                "export the model with a fixed input shape; only the batch may be dynamic",
            )


def _require_sane_sizes(graph: FrozenGraph) -> None:
    for name in (*(name for name, _ in graph.fed_inputs), *graph.producers):
        declared = graph.declared.get(name, UNKNOWN)
        if (declared.size or 0) > MAX_ELEMENTS:
            maker = graph.producers.get(name)
            subject = f"the output of {maker.label}" if maker else f"input {name!r}"
            raise LeeboardError(
                f"{subject} is {declared}, more than {MAX_ELEMENTS:,} elements a frame",
                "check the shapes that the model was exported with",
            )


def _require_one_meaning(model: ir.Model, frozen: FrozenModel) -> None:
    """Refuse nodes that the tools in use compute in different ways."""
    open_axes = threshold_axes(frozen)
    for node in model.graph:
        image = (static_shape(node.inputs[0]) or ())[2:] if node.inputs else ()
        if node.outputs and node.outputs[0].name in open_axes:
            raise LeeboardError(
                f"{source_of(node)} has no data_layout, and its thresholds fit both axis 1 (as in "
                "the qonnx that FINN pins) and axis 2 (as in qonnx 1.0)",
                "set its attribute data_layout to NCW or NWC",
            )
        if image and not node.domain and runtimes_disagree(frozen_node(node), image):
            pads = Window.of(frozen_node(node).attrs, image).pads
            raise LeeboardError(
                f"{source_of(node)} has auto_pad on a window that is dilated or skips pixels, "
                "which onnxruntime pads otherwise than ONNX's specification says",
                f"replace auto_pad by the pads that you mean; the specification's are {list(pads)}",
            )


def _require_known_ops(model: ir.Model, frozen: FrozenModel) -> None:
    opset = frozen.opsets.get("")
    if (opset or 0) < _OLDEST_OPSET:
        raise LeeboardError(
            f"the model has opset {opset}; a build needs {_OLDEST_OPSET} or later",
            "convert it with onnx.version_converter, or export it again",
        )
    unknown: dict[str, list[str]] = {}
    for node in model.graph:
        if node.domain and any(function.name == node.op_type for function in frozen.functions):
            continue
        try:
            infer_node(frozen_node(node), {}, frozen.graph.constants, frozen.opsets)
        except UnsupportedOpError:
            home = f"of domain {node.domain!r}" if node.domain else f"in opset {opset}"
            unknown.setdefault(f"{node.op_type} {home}", []).append(source_of(node).name)
        except LeeboardError:
            continue
    if unknown:
        listed = (
            f"\n  {', '.join(names)}: the unsupported op {op}" for op, names in unknown.items()
        )
        raise LeeboardError(
            f"neither the accelerator nor the host can run these nodes:{''.join(listed)}",
            "replace them with standard ONNX or QONNX ops",
        )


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


def step_streamline(build: Build) -> None:
    """Turn the network into integer arithmetic and thresholds."""
    reference = build.passes.model
    build.folder.write(REFERENCE, build.passes.to_proto().SerializeToString())
    build.report(build.verifier.expected(reference))
    build.passes.run(*streamline.pipeline(build.config.max_multithreshold_bit_width))
    build.report(build.verifier.streamlined(reference, build.passes.model))
