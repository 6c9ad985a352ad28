from leeboard.graph.dtypes import EXACT_INTEGERS
from leeboard.invariants.analyses.soundness import soundness
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot

_EXAMPLE = """
    g (%s[1,4] x) => (%s[1,4] y) <%s k = {1001}> {
        # x: UINT16
        # y: UINT26
        y = Mul(x, k)
    }
"""


class ContainerTooNarrow(Rule):
    """A tensor's integers can be too large for its float container to hold exactly.

    float32 holds every integer only up to 2**24, and float16 up to 2**11. Beyond that Python
    execution rounds, while hardware is exact, so the two can disagree next to a threshold.
    """

    name = "container-too-narrow"
    facets = ("dtype",)
    severity = "warning"
    fix = "hold it in float64 or in an integer container"
    grouped = True
    bad = Example(_EXAMPLE % (("float",) * 3))
    good = Example(_EXAMPLE % (("double",) * 3))

    def flaws(self, snapshot: Snapshot) -> Findings:
        for scope, name, datatype, values in snapshot.memo(soundness).claims:
            container = scope.type_of(name).dtype
            limit = EXACT_INTEGERS.get(container or "")
            if not limit or max(-values.min, values.max) <= limit:
                continue
            if values.whole and values.reach and values.is_finite and datatype.is_integer:
                yield self.on_tensor(
                    scope,
                    name,
                    f"spans {values}, too wide for {container}",
                    after=container,
                    why=f"{container} holds every integer only up to {limit}",
                )
