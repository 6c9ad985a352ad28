"""A back end's limits, and which nodes of a graph fall within them."""

from leeboard.invariants.targets.loading import load_target
from leeboard.invariants.targets.placement import check_target
from leeboard.invariants.targets.report import Placement, TargetReport
from leeboard.invariants.targets.target import Target

__all__ = ["Placement", "Target", "TargetReport", "check_target", "load_target"]
