"""The checker: what a pass changed that it did not declare, and what the graph now contradicts."""

from leeboard.diagnostics.finding import DriftError, Finding
from leeboard.invariants.api import check, prove
from leeboard.invariants.contract import Contract
from leeboard.invariants.proof import Proof

__all__ = ["Contract", "DriftError", "Finding", "Proof", "check", "prove"]
