"""Checking models that are written as text."""

from leeboard import check
from leeboard.invariants.examples import parse_model


def findings(*texts, **options):
    return check(*map(parse_model, texts), **options)


def faults(*texts, **options):
    """The errors and warnings, as (rule, tensor)."""
    return [(f.rule, f.tensor) for f in findings(*texts, **options) if f.severity != "note"]
