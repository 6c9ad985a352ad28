"""The checker: what a pass changed that it did not declare, and what the graph now contradicts."""

from leeboard.invariants.api import check
from leeboard.invariants.contract import Contract
from leeboard.invariants.finding import DriftError, Finding

__all__ = ["Contract", "DriftError", "Finding", "check"]
