from leeboard.invariants.analyses.soundness import soundness
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot

_EXAMPLE = """
    g (float[1,2] x) => (float[1,4] y) <int64[4] pads = {0, 1, 0, 1}> {
        # x: BIPOLAR
        # y: %s
        y = Pad(x, pads)
    }
"""


class BipolarPadding(Rule):
    """Bipolar data is padded with zeros, and is still declared BIPOLAR.

    One bit encodes -1 and +1, and has no code for 0. Hardware pads with the bit 0, which means -1,
    so that every sum at the border of the image differs from the one that was trained.
    """

    name = "bipolar-padding"
    fix = "widen the data to INT2 before it is padded, or train with padding of -1"
    bad = Example(_EXAMPLE % "BIPOLAR")
    good = Example(_EXAMPLE % "INT2")

    def flaws(self, snapshot: Snapshot) -> Findings:
        for breach in snapshot.memo(soundness).breaches:
            if breach.cause == "padding":
                scope, name, *_ = breach.claim
                yield self.on_tensor(
                    scope,
                    name,
                    "is declared BIPOLAR, but is padded with zeros",
                    after="BIPOLAR",
                    why="BIPOLAR holds only -1 and +1, so hardware pads with -1",
                )
