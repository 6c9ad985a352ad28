from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot

_EXAMPLE = """
    g (float[1,10] x) => (int64[1,1] y) {
        y = finn.LabelSelect<Labels=10, K=1, PE=%d, inputDataType="INT4">(x)
    }
"""


class Folding(Rule):
    """A layer's PE or SIMD does not divide the size that it folds.

    A layer handles PE or SIMD elements a cycle, and has no way to handle a remainder. Python
    execution ignores folding, so without this check the fault shows only in code generation.
    """

    name = "folding"
    bad = Example(_EXAMPLE % 4)
    good = Example(_EXAMPLE % 5)

    def flaws(self, snapshot: Snapshot) -> Findings:
        for layer in snapshot.memo(hardware_layers).layers:
            for fold in layer.op.folds:
                if fold.size % fold.value == 0:
                    continue
                ports = (*layer.reads, *layer.writes)
                uneven = [
                    name
                    for name, stream in ports
                    if stream.shape[-1:]
                    and stream.lanes == fold.value
                    and stream.shape[-1] % fold.value
                ]
                yield self.finding(
                    f"{fold.attribute}={fold.value} of {layer.node.label} does not divide "
                    f"{fold.size_name}={fold.size}",
                    tensor=next(iter(uneven or layer.node.inputs), None),
                    node=layer.node,
                    after=f"{fold.attribute}={fold.value}",
                    fix=f"choose {fold.attribute} from {', '.join(map(str, fold.legal))}",
                )
