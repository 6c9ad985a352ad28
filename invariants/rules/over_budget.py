from leeboard.invariants.rule import Rule


class OverBudget(Rule):
    """The design does not fit its board or resource budget at the rate that was asked for.

    It is folded for the fastest rate that does fit. If none does, the finding says what there is
    too much of. The figures are estimates, for layers and width converters.
    """

    name = "over-budget"
    severity = "warning"
    bad = '{"board": "Pynq-Z1", "target_fps": 1000000}'
    good = '{"board": "ZCU104", "target_fps": 1000000}'
