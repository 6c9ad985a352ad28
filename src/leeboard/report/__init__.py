"""One self-contained HTML page about a build, or about a trace."""

from leeboard.report.page import render_build, render_trace
from leeboard.report.trace_records import StageResult, TensorError

__all__ = ["StageResult", "TensorError", "render_build", "render_trace"]
