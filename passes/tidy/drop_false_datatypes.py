from dataclasses import dataclass

from leeboard.graph.annotations import DATATYPE, value_datatype
from leeboard.graph.ir_values import constant_of
from leeboard.invariants.contract import Contract
from leeboard.ops.catalogue import has, is_hardware
from leeboard.ops.traits import Trait
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter


@dataclass(frozen=True)
class DropFalseDatatypes(Pass):
    """Drop the datatype of a bias, a scale or a table of thresholds whose values are not of it.

    FINN's streamlining leaves such annotations behind, and nothing is built from them. Those of
    weights and of a layer's constants say how they are stored, so a false one stays an error.
    """

    contract = Contract.of("datatypes")

    def run(self, rewriter: Rewriter) -> None:
        for value in rewriter.graph.initializers.values():
            datatype, constant = value_datatype(value), constant_of(value)
            stored = any(
                has(node, Trait.PRODUCT) or is_hardware(node) for node in value.consumers()
            )
            if datatype and constant and not stored and not datatype.allows(constant.read()).all():
                rewriter.set_annotation(value, DATATYPE, None)
