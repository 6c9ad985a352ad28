from dataclasses import dataclass

import numpy as np

from leeboard.graph.annotations import SENT_AS, value_datatype
from leeboard.graph.datatypes import named_datatype
from leeboard.graph.from_ir import value_type
from leeboard.graph.ir_values import fed_inputs
from leeboard.invariants.contract import Contract
from leeboard.ops.registry import QONNX_DOMAIN
from leeboard.passes.base import Pass
from leeboard.passes.rewriter import Rewriter
from leeboard.support.errors import LeeboardError, suggest


@dataclass(frozen=True)
class DeclareInput(Pass):
    """Say that a float input holds integers of `datatype`, times `scale`.

    Without a scale the input is annotated, and must be fed those integers. With one it stays
    real, and the host rounds it to that grid: that changes the network for inputs off the grid.
    `input` names the input if there are several.
    """

    datatype: str = "UINT8"
    scale: float | None = None
    input: str | None = None
    contract = Contract.of("interface", "datatypes", "values")
    idempotent = False

    def __post_init__(self) -> None:
        datatype = named_datatype(self.datatype)
        if not datatype.is_integer or datatype.bits > 24:
            raise LeeboardError(
                f"an input cannot be declared {datatype}", "use an integer type of at most 24 bits"
            )
        if self.scale is not None and not 0 < np.float32(self.scale) < np.inf:
            raise LeeboardError(f"an input's scale cannot be {self.scale}", "give one above 0")

    def run(self, rewriter: Rewriter) -> None:
        inputs = {v.name or "": v for v in fed_inputs(rewriter.graph)}
        chosen = self.input or (next(iter(inputs)) if len(inputs) == 1 else "")
        if chosen not in inputs:
            cause = f"there is no input {chosen!r}" if chosen else "say which input is declared"
            raise LeeboardError(cause, suggest(chosen, inputs))
        value, datatype = inputs[chosen], named_datatype(self.datatype)
        if value_type(value).dtype != "float32":
            raise LeeboardError(
                f"input {chosen!r} is {value_type(value).dtype}, not float32", "do not declare it"
            )
        if (known := value_datatype(value)) is not None and known.step and known != datatype:
            raise LeeboardError(
                f"input {chosen!r} is declared {known} already", "do not declare it"
            )
        if known is not None and known.step and self.scale is not None:
            raise LeeboardError(f"input {chosen!r} holds {known} already", "give it no scale")
        if self.scale is None:
            rewriter.annotate(value, datatype=datatype)
            return
        readers = list(value.uses())
        rewriter.set_annotation(value, SENT_AS, datatype.name)
        rewriter.cursor = next(iter(rewriter.graph), None)
        rounded = rewriter.apply(
            "Quant",
            value,
            *(np.array(number, np.float32) for number in (self.scale, 0, datatype.bits)),
            domain=QONNX_DOMAIN,
            signed=datatype.signed,
            narrow=datatype.name == "TERNARY",
            rounding_mode="ROUND",
        )
        quantiser = rounded.producer()
        assert quantiser is not None
        quantiser.metadata_props.clear()  # It comes from no node of the user's.
        for reader, index in readers:
            rewriter.set_input(reader, index, rounded)
