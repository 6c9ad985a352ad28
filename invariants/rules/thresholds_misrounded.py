import numpy as np

from leeboard.diagnostics.finding import Severity
from leeboard.graph.frozen import FrozenNode
from leeboard.invariants.analyses.soundness import ThresholdSite, comparisons, counts_matches
from leeboard.invariants.rule import Change, Example, Findings, Rule
from leeboard.ops.qonnx.multithreshold import MultiThreshold
from leeboard.ops.qonnx.quantisers import Quant
from leeboard.ops.ranges import Range
from leeboard.ops.registry import custom_op

_EXAMPLE = """
    g (float[1,4] x) => (float[1,4] y) <float[1,1] t = {%s}> {
        # x: INT4
        # y: BINARY
        y = qonnx.MultiThreshold<out_dtype="BINARY">(x, t)
    }
"""


class ThresholdsMisrounded(Rule):
    """A pass rounded or clipped a threshold so that some input now lands on its other side.

    An integer reaches 2.5 exactly when it reaches 3, so thresholds round up. One that no input
    reaches must stay above the greatest input. And thresholds that replace a Quant must lie on its
    boundaries, to within the rounding of its own arithmetic. Random inputs rarely show any of this.
    """

    name = "thresholds-misrounded"
    bad = Example(_EXAMPLE % "2", before=_EXAMPLE % "2.5")
    good = Example(_EXAMPLE % "3", before=_EXAMPLE % "2.5")

    def changes(self, change: Change) -> Findings:
        earlier = change.before.memo(comparisons)
        known = {each.table.digest for each in earlier.values()}
        for output, new in change.after.memo(comparisons).items():
            if new.table.digest in known or change.contract.allows("values"):
                continue
            was = change.matching.was
            old_node = change.before.graph.producers.get(was.get(output, ""))
            if old_node is None or (was.get(new.node.inputs[0]),) != old_node.inputs[:1]:
                continue
            if old := earlier.get(was[output]):
                why = _moved(old, new)
                fix = "round thresholds up, and clip them to one above the greatest input"
            else:
                why = _off_boundary(change, old_node, new)
                fix = "take the least input for which the quantiser gives each level"
            if why:
                message = f"a threshold of {new.node.label} is on the wrong side of an input"
                severity: Severity = "warning" if counts_matches(new.node) else "error"
                yield self.finding(
                    message, tensor=new.tensor, node=new.node, severity=severity, why=why, fix=fix
                )


def _moved(old: ThresholdSite, new: ThresholdSite) -> str | None:
    """For a table that was only rounded and clipped, an integer that it now treats otherwise."""
    if old.table.shape != new.table.shape or old.values is None or new.values is None:
        return None
    # Under another offset, a table that counts otherwise may give the same levels.
    offsets = {a.get("out_bias", a.get("ActVal", 0)) for a in (old.node.attrs, new.node.attrs)}
    if old.node.op_type == new.node.op_type and len(offsets) > 1:
        return None
    values = _by_row(old.values, new.table.shape[0])
    if not (values.whole and values.is_finite and str(values) == str(new.values)):
        return None
    first, second = (np.sort(each.table.read().astype(np.float64)) for each in (old, new))
    low, high, step = (each.reshape(-1, 1) for each in (values.low, values.high, values.step))
    # Any larger change means that something was absorbed into the table.
    if not ((np.abs(first - second) <= 1) | (first <= low) | (first > high)).all():
        return None
    step = np.maximum(step, 1)
    least = [
        np.clip(low + np.ceil((table - low) / step) * step, low, high + 1)
        for table in (first, second)
    ]
    for place in map(tuple, np.argwhere(least[0] != least[1])[:1]):
        return (
            f"in channel {place[0]}, {first[place]:.9g} became {second[place]:.9g}, which changes "
            f"the result for {min(least[0][place], least[1][place]):.10g}"
        )
    return None


def _by_row(values: Range, rows: int) -> Range:
    shape = values.low.shape
    return values.along(-len(shape), rows) if shape and values.low.size == rows else values.hull()


def _off_boundary(change: Change, old_node: FrozenNode, new: ThresholdSite) -> str | None:
    """For thresholds that replace a Quant, a float for which the two differ by more than a tie."""
    quant, op = custom_op(old_node), custom_op(new.node)
    if not isinstance(quant, Quant) or not isinstance(op, MultiThreshold):
        return None
    constants = [change.before.main.constants.get(name) for name in old_node.inputs[1:]]
    settings = [each.read().reshape(()) for each in constants if each and each.size == 1]
    unlimited = new.values is None or not new.values.is_finite
    if len(settings) != 3 or not unlimited or change.contract.allows("rounding"):
        return None
    table, scale = new.table.read(), np.abs(settings[0])
    if table.dtype != scale.dtype or table.dtype.kind != "f" or not np.isfinite(table).all():
        return None
    # Division by a power of two is exact, so then only the tie itself may go either way.
    slack = 1 if np.frexp(scale)[0] == 0.5 else 2
    unit = np.spacing(np.maximum(np.abs(table), scale / 2))
    probes = np.concatenate([table + slack * unit, table - (slack + 1) * unit], axis=1).T
    with np.errstate(all="ignore"):
        expected = quant.execute([probes, *settings])[0]
    actual = op.with_attrs(data_layout="NC").execute([probes, table])[0]
    off = np.abs(expected - actual) > scale / 2
    # If most probes differ, the output has another scale or offset, and is no replacement.
    if not off.any() or off.mean() > 0.5:
        return None
    return (
        f"for {probes[off][0]:.9g}, {old_node.label} gave {expected[off][0]:g}, and the thresholds "
        f"give {actual[off][0]:g}"
    )
