from leeboard.invariants.rule import Rule


class NeverFired(Rule):
    """A property test ended without the pass having changed any graph.

    Such a run says nothing about the pass. Either its pattern can never match, as with a misspelt
    op type, or no generated graph had it: then give the test a model that does.
    """

    name = "never-fired"
    bad = 'if node.op_type == "BatchNorm":\n    fold(node)'
    good = 'if node.op_type == "BatchNormalization":\n    fold(node)'
