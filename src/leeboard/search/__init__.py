"""The search behind `check_pass` and `leeboard lint`. A faulty pass gives findings, not errors."""

from leeboard.search.budget import Budget
from leeboard.search.judge.judge import Judge, Verdict
from leeboard.search.loop import explore
from leeboard.search.report import Fault, Report, Tested
from leeboard.search.saving import save_fault

__all__ = ["Budget", "Fault", "Judge", "Report", "Tested", "Verdict", "explore", "save_fault"]
