"""Property tests for passes: `check_pass(MyPass())`, and the graph `strategies` behind it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leeboard.testing import strategies
    from leeboard.testing.check import PassFailedError, check_pass

__all__ = ["PassFailedError", "check_pass", "strategies"]


def __getattr__(name: str) -> object:
    # pytest imports the plugin into every run, so onnx and Hypothesis load on first use.
    if name == "strategies":
        return import_module("leeboard.testing.strategies")
    if name in __all__:
        return getattr(import_module("leeboard.testing.check"), name)
    raise AttributeError(f"module 'leeboard.testing' has no attribute {name!r}")
