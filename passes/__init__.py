"""The pass framework, and our passes: one file each, in a folder for each stage."""

from leeboard.invariants.contract import Contract
from leeboard.passes.base import Pass, RewritePass
from leeboard.passes.manager import PassManager
from leeboard.passes.rewriter import Rewriter

__all__ = ["Contract", "Pass", "PassManager", "RewritePass", "Rewriter"]
