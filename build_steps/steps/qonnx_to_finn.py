from leeboard.build_steps.build import Build
from leeboard.errors import LeeboardError
from leeboard.graph.frozen import UNKNOWN, FrozenGraph, FrozenModel
from leeboard.invariants.engine import inspect
from leeboard.invariants.finding import at_least
from leeboard.ops.base import UnsupportedOpError
from leeboard.ops.infer import infer_node
from leeboard.passes import tidy
from leeboard.passes.tidy.fix_batch import FixBatch
from leeboard.passes.tidy.match_topk_to_opset import MatchTopKToOpset
from leeboard.passes.tidy.qcdq_to_quant import QcdqToQuant
from leeboard.passes.tidy.sort_nodes import SortNodes

# A tensor of more elements than this is a mistake: 64 channels of a 4K frame have half as many.
MAX_ELEMENTS = 1 << 30
# Before this, elementwise ops did not broadcast.
_OLDEST_OPSET = 7


def step_qonnx_to_finn(build: Build) -> None:
    """Import: one domain for QONNX ops, Quant for QCDQ, static shapes, constants folded."""
    build.passes.run(SortNodes(), FixBatch(), MatchTopKToOpset())
    source = build.passes.model
    _require_static_inputs(source)
    build.passes.run(*tidy.PIPELINE, QcdqToQuant(), tidy.FoldConstants())
    _require_sane_sizes(build.passes.model.graph)
    _require_known_ops(build.passes.model)
    for flaw in at_least(inspect(build.passes.snapshot), "error"):
        raise LeeboardError(
            f"the model is not valid: {flaw.message}" + (f" ({flaw.why})" if flaw.why else ""),
            flaw.fix or "`leeboard check` on the model lists every fault",
        )
    build.report(build.verifier.imported(source, build.passes.model))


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


def _require_known_ops(model: FrozenModel) -> None:
    graph = model.graph
    if model.opsets.get("", 0) < _OLDEST_OPSET:
        raise LeeboardError(
            f"the model has opset {model.opsets.get('')}; a build needs {_OLDEST_OPSET} or later",
            "convert it with onnx.version_converter, or export it again",
        )
    for node in graph.nodes:
        if node.domain and any(function.name == node.op_type for function in model.functions):
            continue
        try:
            infer_node(node, {}, graph.constants, model.opsets)
        except UnsupportedOpError as error:
            domain = (
                f" of domain {node.domain!r}"
                if node.domain
                else f" in opset {model.opsets.get('')}"
            )
            raise LeeboardError(
                f"node {node.label} has the unsupported op {node.op_type}{domain}: neither the "
                "accelerator nor the host can run it",
                "replace it with standard ONNX or QONNX ops",
            ) from error
        except LeeboardError:
            continue
