import numpy as np

from leeboard.graph.dtypes import Array
from leeboard.invariants.analyses.soundness import comparisons
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot

_EXAMPLE = """
    g (float[1,1] x) => (float[1,1] y) <float[1,3] t = {%s}> {
        y = finn.Thresholding_rtl<NumChannels=1, numSteps=3, inputDataType="INT4",
            weightDataType="INT4", outputDataType="UINT2">(x, t)
    }
"""


class ThresholdsUnsorted(Rule):
    """An RTL layer has thresholds that are not in rising order.

    MultiThreshold and the HLS kernels count the thresholds that a value reaches, in any order.
    The RTL layers find the count by binary search, which needs each channel's thresholds sorted.
    Python execution does not show it.
    """

    name = "thresholds-unsorted"
    fix = "sort each row of thresholds, which leaves every count as it is"
    bad = Example(_EXAMPLE % "4, -3, 0")
    good = Example(_EXAMPLE % "-3, 0, 4")

    def flaws(self, snapshot: Snapshot) -> Findings:
        for node, name, table, _ in snapshot.memo(comparisons).values():
            if node.op_type.endswith("_rtl") and (falls := table.memo("fall", _first_fall)):
                channel, first, second = falls
                yield self.finding(
                    f"the thresholds of {node.label} are not sorted",
                    tensor=name,
                    node=node,
                    why=f"in channel {channel}, {first:g} comes before {second:g}, and the layer "
                    "searches them by halves",
                )


def _first_fall(table: Array) -> tuple[int, float, float] | None:
    for row, column in np.argwhere(table[:, 1:] < table[:, :-1])[:1]:
        return int(row), float(table[row, column]), float(table[row, column + 1])
    return None
