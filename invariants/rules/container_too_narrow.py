from collections.abc import Iterator

from leeboard.diagnostics.finding import Finding
from leeboard.graph.dtypes import EXACT_INTEGERS
from leeboard.graph.frozen import UNKNOWN
from leeboard.invariants.analyses.soundness import soundness
from leeboard.invariants.examples import Example
from leeboard.invariants.rule import Rule
from leeboard.invariants.snapshot import Snapshot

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

    def flaws(self, snapshot: Snapshot) -> Iterator[Finding]:
        for scope, name, datatype, values in snapshot.memo(soundness).claims:
            container = scope.types.get(name, UNKNOWN).dtype
            limit = EXACT_INTEGERS.get(container or "")
            if not limit or max(-values.min, values.max) <= limit:
                continue
            if values.whole and values.reach and values.is_finite and datatype.is_integer:
                yield self.finding(
                    f"{scope.describe(name)} spans {values}, too wide for {container}",
                    tensor=name,
                    node=scope.graph.producers.get(name),
                    after=container,
                    why=f"{container} holds every integer only up to {limit}",
                )
