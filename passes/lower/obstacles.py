"""Why nodes are not on the accelerator, in terms of the user's own model.

A node is named only if it is at fault itself, and not if another merely strands it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import onnx_ir as ir

from leeboard.graph.ir_values import input_of
from leeboard.graph.source_nodes import SourceNode, source_of
from leeboard.graph.traversal import breadth_first, reachable
from leeboard.ops.catalogue import has, is_hardware, kind
from leeboard.ops.traits import Trait
from leeboard.passes.lower.layers import is_view
from leeboard.passes.lower.lower_products import LowerProducts
from leeboard.passes.lower.registry import LOWERINGS, computed_inputs
from leeboard.passes.streamline.affine import affine_form, is_scaling
from leeboard.passes.streamline.chain import data_input, nearest_chain
from leeboard.passes.streamline.conv_transpose_to_conv import ConvTransposeToConv
from leeboard.passes.streamline.curves import curve_of, elementwise_inputs
from leeboard.passes.streamline.gemm_to_matmul import GemmToMatMul
from leeboard.passes.streamline.integer_resizes import is_linear
from leeboard.passes.streamline.integer_rows import IntegerRows
from leeboard.passes.streamline.integers import between_products, is_integer_stream, is_move
from leeboard.support.errors import LeeboardError

# By node name: the pass that came nearest to handling the node, and why it did not.
Declined = Mapping[str, tuple[str, str]]

# Ops that an earlier pass replaces, or else declines with its own reason.
_REPLACED_EARLIER = (
    *LowerProducts.op_types,
    *GemmToMatMul.op_types,
    *ConvTransposeToConv.op_types,
    "AveragePool",
    "Cast",
)
_CUT = "replace it, or cut the network there with `leeboard extract` and build each part"
_ADD_QUANTISER = "add a quantiser after it (in Brevitas, QuantReLU or QuantIdentity)"
_NO_QUANTISER = (
    "no quantiser follows it, so its values stay real",
    "add a quantiser after it (in Brevitas, QuantIdentity)",
)
_DYNAMIC = (
    "its scale is computed from each sample, and hardware needs constants",
    "quantise statically, with calibration data (in onnxruntime, quantize_static)",
)
# The reason and the remedy for ops that have no layer.
_NO_LAYER = {
    **dict.fromkeys(("DynamicQuantizeLinear", "ConvInteger", "MatMulInteger"), _DYNAMIC),
    "FloatQuant": (
        "it rounds to a minifloat, and hardware has only integers",
        "quantise to integers",
    ),
}


@dataclass(frozen=True)
class Obstacle:
    """A node that hardware cannot take, why, and what to do about it."""

    node: ir.Node
    why: str
    fix: str

    @property
    def source(self) -> SourceNode:
        return source_of(self.node)._replace(is_part=False)


class Diagnosis:
    """The obstacles in a graph that has been lowered as far as it goes."""

    def __init__(self, graph: ir.Graph, declined: Declined) -> None:
        self._declined = declined
        self.host = [node for node in graph if not is_hardware(node)]
        self.products = [node for node in self.host if has(node, Trait.PRODUCT)]
        ends = [node for node in graph if has(node, Trait.PRODUCT)]
        self._inner = reachable(ends, ir.Node.successors) & reachable(ends, ir.Node.predecessors)

    @cached_property
    def obstacles(self) -> dict[ir.Node, list[Obstacle]]:
        """For each node of the host, the obstacles at it and at its inputs."""
        return {node: [*self._at_inputs(node), *self._at(node)] for node in self.host}

    def behind(self, node: ir.Node) -> Obstacle | None:
        """The obstacle at a node, or else the nearest that strands it."""
        upstream = breadth_first(
            [node], lambda n: filter(self.obstacles.__contains__, n.predecessors())
        )
        return next((self.obstacles[n][-1] for n in upstream if self.obstacles[n]), None)

    def refusal(self) -> LeeboardError:
        """The error for a network that cannot be built: every obstacle among its products."""
        if not self._inner:
            return LeeboardError(
                "the model has no convolution or matrix product to accelerate",
                "check that it is the right model",
            )
        inner = [node for node in self.host if node in self._inner]
        found = [each for node in inner for each in self.obstacles[node]]
        # Whatever else is wrong with a dynamically quantised model goes with its scales.
        found = [each for each in found if (each.why, each.fix) == _DYNAMIC] or found
        found = found or [Obstacle(inner[0], "hardware has no layer for it in this place", _CUT)]
        by_reason: dict[str, dict[str, None]] = {}
        by_remedy: dict[str, dict[str, None]] = {}
        for each in found:
            by_reason.setdefault(each.why, {})[str(each.source)] = None
            by_remedy.setdefault(each.fix, {})[each.source.name] = None
        count = len({each.source for each in found})
        subject = "a node keeps" if count == 1 else f"{count} nodes keep"
        reasons = [f"\n  {', '.join(nodes)}: {why}" for why, nodes in by_reason.items()]
        remedies = [f"{_some(list(names))}: {fix}" for fix, names in by_remedy.items()]
        return LeeboardError(
            f"{subject} this network out of hardware:{''.join(reasons)}", "\n       ".join(remedies)
        )

    def _at(self, node: ir.Node) -> Iterator[Obstacle]:
        found = LOWERINGS.get(kind(node))
        if node.name and node.name in self._declined:
            why, _, fix = self._declined[node.name][1].partition("\n")
            yield Obstacle(node, why, fix or _CUT)
        elif _is_curved(node):
            yield from () if _meets_quantiser(node) else [Obstacle(node, *_NO_QUANTISER)]
        elif found and found.advice and not (found.fits(node) or is_linear(node)):
            yield Obstacle(node, *found.advice)
        elif (
            found
            or kind(node) in _REPLACED_EARLIER
            or _is_row_op(node)
            or data_input(node)
            or is_view(node)
        ):
            return
        elif kind(node) in _NO_LAYER:
            yield Obstacle(node, *_NO_LAYER[kind(node)])
        elif has(node, Trait.MONOTONE):
            yield Obstacle(node, "hardware has it only in float32, with constant operands", _CUT)
        elif not source_of(node).is_part:
            yield Obstacle(node, f"hardware has no layer for {source_of(node).op}", _CUT)

    def _at_inputs(self, node: ir.Node) -> Iterator[Obstacle]:
        """The missing quantisers before a node that needs integers."""
        is_product, operands = has(node, Trait.PRODUCT), computed_inputs(node)
        is_join = kind(node) in LOWERINGS and len(operands) > 1
        sums = kind(node) == "ReduceSum" or _is_row_op(node) or is_linear(node)
        if _is_curved(node) or not (is_join or is_product or sums):
            return
        why = f"its result goes into {source_of(node)} with no quantiser in between"
        for value in operands:
            chain = nearest_chain(value)
            steps = list(chain.nodes)
            while (maker := chain.root.producer()) and _keeps_values(maker, chain.root):
                chain = nearest_chain(input_of(maker, 0))
                steps[:0] = chain.nodes
            quantisers = [step for step in steps if has(step, Trait.LEVELS)]
            if affine_form(nearest_chain(value)) or quantisers:
                yield from (each for step in quantisers for each in self._at(step))
                continue
            bent = [step for step in steps if not is_scaling(step)]
            if is_integer_stream(chain.root) or (is_product and maker in self._inner):
                yield from (Obstacle(step, why, _ADD_QUANTISER) for step in bent[-1:])
            elif is_product and maker is not None and not bent and _is_quantised(maker):
                yield from self._at(maker)
            elif is_product and maker is not None:
                yield Obstacle(bent[-1] if bent else maker, why, _ADD_QUANTISER)
            elif is_product:
                yield Obstacle(
                    node,
                    f"it reads the float input {chain.root.name!r}, which has no quantiser",
                    "declare the input's integers with --input-datatype (and --input-scale, if "
                    "it is real), or quantise it in the model",
                )


def _is_row_op(node: ir.Node) -> bool:
    """Whether it goes to hardware once its input is quantised."""
    return kind(node) in IntegerRows.op_types and between_products(node)


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) < 4 else f"{names[0]} and {len(names) - 1} like it"


def _keeps_values(node: ir.Node, result: ir.Value) -> bool:
    picks = is_move(node) or has(node, Trait.MAXIMUM | Trait.PADS)
    return picks and not is_integer_stream(result)


def _is_quantised(node: ir.Node) -> bool:
    """Whether a node of the host's quantises, or reads what is quantised already."""
    roots = (nearest_chain(value).root for value in computed_inputs(node))
    return has(node, Trait.QUANTISER) or any(map(is_integer_stream, roots))


def _is_curved(node: ir.Node) -> bool:
    """Whether it is an activation that is not monotone, or joins the branches of one."""
    if not elementwise_inputs(node) or data_input(node) or is_integer_stream(node.outputs[0]):
        return False
    return curve_of(node.outputs[0]) is not None


def _meets_quantiser(node: ir.Node) -> bool:
    """Whether a quantiser, or more of the same curve, takes its result."""
    ahead = breadth_first([node], lambda each: filter(elementwise_inputs, each.successors()))
    return any(has(each, Trait.LEVELS) or _is_curved(each) for each in ahead if each is not node)
