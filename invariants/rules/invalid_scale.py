import math

from leeboard.invariants.rule import Example, Findings, Rule, Scope
from leeboard.ops.catalogue import kind
from leeboard.ops.ranges.site import Summary

# For each quantiser, what its inputs are, by their place.
_SETTINGS = {
    "Quant": {1: "scale", 2: "zero point", 3: "bit width"},
    "BipolarQuant": {1: "scale"},
    "FloatQuant": {1: "scale"},
    "Trunc": {1: "scale", 2: "zero point"},
    "QuantizeLinear": {1: "scale"},
    "MultiThreshold": {1: "threshold"},
}
_EXAMPLE = """
    g (float[1,4] x) => (float[1,4] y) <float s = {%s}, float z = {0}, float bits = {4}> {
        y = qonnx.Quant<signed=1, narrow=0>(x, s, z, bits)
    }
"""


class InvalidScale(Rule):
    """A quantiser has a scale of zero, a setting that is not a number, or less than one bit.

    Dividing by such a scale gives NaN, which a later comparison silently turns into the lowest
    level. It usually comes from calibrating a channel that was all zeros.
    """

    name = "invalid-scale"
    fix = "calibrate again, with a floor under the scale"
    bad = Example(_EXAMPLE % "0")
    good = Example(_EXAMPLE % "0.5")

    def scope_flaws(self, scope: Scope) -> Findings:
        for node in scope.nodes:
            for slot, role in _SETTINGS.get(kind(node), {}).items():
                name = node.inputs[slot] if slot < len(node.inputs) else ""
                if (values := scope.summary_of(name)) and (fault := _fault(values, role)):
                    message = f"a {role} of {node.label}{scope.where} is {fault}"
                    yield self.finding(message, tensor=name, node=node, after=fault)


def _fault(values: Summary, role: str) -> str | None:
    low, high, _, has_zero = values
    if math.isnan(low):
        return "NaN"
    if role != "threshold" and (math.isinf(low) or math.isinf(high)):
        return "infinite"
    if role == "scale" and has_zero:
        return "zero"
    # Where each element has its own width, one of 0 prunes it.
    return "less than 1" if role == "bit width" and (high < 1 or low < 0) else None
