from leeboard.invariants.analyses.layers import hardware_layers
from leeboard.invariants.analyses.stalls import branch_fifos, find_stalls
from leeboard.invariants.rule import Example, Findings, Rule, Snapshot
from leeboard.ops.finn.plumbing import Fifo

# The depth that a FIFO has when it is inserted, before anything has sized it.
_UNSIZED = 2
_EXAMPLE = """
    g (float[1,32,1] x) => (float[1,32,1] y) {
        a, b = finn.DuplicateStreams<NumChannels=1, numInputVectors=[1,32],
            inputDataType="INT4">(x)
        sum = finn.GlobalAccPool<NumChannels=1, numInputVectors=[1,32], inputDataType="INT4">(a)
        wide = finn.UpsampleNearestNeighbour<HI=1, WI=1, HO=32, WO=1, NumChannels=1,
            inputDataType="INT9">(sum)
        held = finn.StreamingFIFO<depth=%d, folded_shape=[1,32,1,1], dataType="INT4">(b)
        y = finn.ElementwiseAdd<lhs_dtype="INT9", rhs_dtype="INT4", out_dtype="INT10",
            lhs_shape=[1,32,1], rhs_shape=[1,32,1], out_shape=[1,32,1]>(wide, held)
    }
"""


class FifoDeadlock(Rule):
    """A branch between a fork and a join buffers too little, so the design stops for ever.

    A convolution needs rows of its input before its first output. Meanwhile the fork sends the
    same rows down the bypass, and stalls when that is full. This is proved from counts of
    elements, with room to spare for every layer's registers, so a depth that passes may still be
    a few beats short. It is checked once the graph has a FIFO, and is a warning while every link
    still has an unsized one.
    """

    name = "fifo-deadlock"
    bad = Example(_EXAMPLE % 4)
    good = Example(_EXAMPLE % 32)

    def flaws(self, snapshot: Snapshot) -> Findings:
        hardware = snapshot.memo(hardware_layers)
        depths = [layer.op.depth for layer in hardware.layers if isinstance(layer.op, Fifo)]
        if not depths:
            return
        unsized = max(depths) <= _UNSIZED and all(
            isinstance(link.source.layer.op, Fifo) or isinstance(link.sink.layer.op, Fifo)
            for link in hardware.inner_links
        )
        readers = {link.tensor: link.sink.layer for link in hardware.inner_links}
        for fork, taken, branch in find_stalls(hardware):
            fifo = next(iter(branch_fifos(branch, readers)), None)
            place = f"{branch}, which has no FIFO,"
            if fifo and isinstance(fifo.op, Fifo):
                place = f"{fifo.node.label}, of depth {fifo.op.depth},"
            yield self.finding(
                f"the branch through {place} fills up and deadlocks {fork.node.label}",
                tensor=fifo.writes[0][0] if fifo else branch,
                node=(fifo or fork).node,
                severity="warning" if unsized else "error",
                why=f"the fork stalls within {taken} of a frame's {fork.reads[0][1].size} "
                "elements, while the join still waits for another branch, which needs more",
                fix="deepen the FIFO to hold all that the other branch reads ahead of its output",
            )
