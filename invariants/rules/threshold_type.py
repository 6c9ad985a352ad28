from leeboard.graph.annotations import declared_datatype
from leeboard.graph.datatypes import parse_datatype
from leeboard.invariants.analyses.soundness import (
    comparisons,
    limits,
    overflow_severity,
    wider_type,
)
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot

_EXAMPLE = """
    g (float[1,1] x) => (float[1,1] y) <float[1,1] t = {3}> {
        # x: INT8
        y = finn.Thresholding_hls<NumChannels=1, inputDataType="INT8", weightDataType="%s",
            outputDataType="BINARY">(x, t)
    }
"""


class ThresholdType(Rule):
    """An HLS layer's thresholds have a datatype too narrow for what they are compared with.

    FINN's HLS kernels convert the accumulator, or the input, to the thresholds' type before they
    compare. It is not enough that the thresholds themselves fit: larger sums wrap round. Python
    execution does not show it.
    """

    name = "threshold-type"
    facets = ("datatype",)
    bad = Example(_EXAMPLE % "INT4")
    good = Example(_EXAMPLE % "INT8")

    def flaws(self, snapshot: Snapshot) -> Findings:
        for node, name, _, values in snapshot.memo(comparisons).values():
            if not node.op_type.endswith("_hls") or values is None:
                continue
            if node.op_type.startswith("Thresholding"):
                what, own = "input", node.attrs.get("inputDataType")
                datatype = parse_datatype(str(node.attrs.get("weightDataType")))
            else:
                what, own = "accumulator", node.attrs.get("accDataType")
                datatype = declared_datatype(snapshot.graph, name)
            compared = parse_datatype(str(own))
            values = values if values.is_finite else values.assuming(compared)
            # Where the layer's own type is too narrow as well, that is the cause.
            if datatype and values.misfit(datatype) and not (compared and values.misfit(compared)):
                yield self.finding(
                    f"{node.label} compares its {what}, which spans {values}, as {datatype}",
                    tensor=name,
                    node=node,
                    severity=overflow_severity(node, values),
                    after=datatype.name,
                    why=f"its thresholds {name} are {datatype}, and {limits(datatype)}",
                    fix=f"make the thresholds at least as wide as {own or wider_type(values)}",
                )
