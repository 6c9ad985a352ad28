"""The checker: what a pass changed that it did not declare, and what the graph now contradicts."""

from leeboard.diagnostics.finding import DriftError, Finding
from leeboard.invariants.api import check
from leeboard.invariants.contract import Contract

__all__ = ["Contract", "DriftError", "Finding", "check"]
