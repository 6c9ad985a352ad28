"""What running a pass shows of the pass itself."""

from leeboard.diagnostics.code import Code


class PassCrashed(Code):
    """A pass raised an exception.

    The finding names the line that raised it and the passes that ran before. The last good model
    is kept, with a command that runs the pass on it again.
    """

    name = "pass-crashed"
    bad = "weights = model.get_initializer(node.input[1])\nrows = weights.shape[0]"
    good = "weights = model.get_initializer(node.input[1])\nif weights is None:\n    continue"


class NeverSettles(Code):
    """A pass, or a loop of passes, was still changing the graph at its cap.

    Either two rewrites undo each other, or a transformation reports a change when it made none.
    qonnx repeats a transformation for as long as it reports one.
    """

    name = "never-settles"
    bad = "def apply(self, model):\n    changed = rewrite(model)\n    return model, True"
    good = "def apply(self, model):\n    changed = rewrite(model)\n    return model, changed"


class NeverFired(Code):
    """A property test ended without the pass having changed any graph.

    Such a run says nothing about the pass. Either its pattern can never match, as with a misspelt
    op type, or no generated graph had it: then give the test a model that does.
    """

    name = "never-fired"
    bad = 'if node.op_type == "BatchNorm":\n    fold(node)'
    good = 'if node.op_type == "BatchNormalization":\n    fold(node)'


class NotDeterministic(Code):
    """Two runs of a pass on the same graph gave different results.

    The pass draws random numbers, keeps state between calls, or orders things by their address.
    A build then cannot be repeated. Where only names differ this is a warning. The random tensor
    names of qonnx's own `make_new_valueinfo_name` do not count.
    """

    name = "not-deterministic"
    bad = 'name = f"buffer_{uuid.uuid4().hex}"'
    good = 'name = f"{node.output[0]}_buffer"'


class NotIdempotent(Code):
    """A pass claims to be idempotent, but a second run changes its result again.

    It stopped before it was done, or it matches what it has just made. A flow that runs it once
    is then left with work undone, and one that repeats it may never end.
    """

    name = "not-idempotent"
    bad = "for link in links:\n    insert_fifo(link)"
    good = "for link in links:\n    if not has_fifo(link):\n        insert_fifo(link)"


class UnreportedChange(Code):
    """A pass changed the graph without saying so.

    A driver that repeats passes until none reports a change then stops too early, and the checker
    cannot tell which tensor stands for which.
    """

    name = "unreported-change"
    severity = "warning"
    bad = "node.replace_input_with(0, source)"
    good = "rewriter.set_input(node, 0, source)"
