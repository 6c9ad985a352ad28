import leeboard
from leeboard.invariants.examples import parse_model


def flaws(text, before=None, allow=()):
    """The errors and warnings, as (rule, severity, tensor)."""
    models = [parse_model(each) for each in (before, text) if each]
    findings = leeboard.check(*models, allow=allow)
    return [(each.rule, each.severity, each.tensor) for each in findings if each.severity != "note"]
