"""The search behind `check_pass` and `leeboard lint`. A faulty pass gives findings, not errors."""

from leeboard.testing.engine.judge import Judge, Verdict
from leeboard.testing.engine.report import Fault, Report, Tested
from leeboard.testing.engine.saving import save_fault
from leeboard.testing.engine.search import Budget, explore

__all__ = ["Budget", "Fault", "Judge", "Report", "Tested", "Verdict", "explore", "save_fault"]
