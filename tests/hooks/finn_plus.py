"""finn-plus, which `scripts/test` installs without most of its dependencies."""

import sys
from enum import Enum
from importlib import import_module
from unittest.mock import MagicMock

import pytest

# Imported for work that no test asks for: running a LayerNorm, another front end, and simulating.
_UNUSED = "torch torch.nn torch.nn.functional finn.builder.passes finn.xsi pandas psutil"


def finn(module):
    """A module of finn-plus; skips the test if that is not installed."""
    pytest.importorskip("finn", reason="finn-plus is not installed")
    emphasis = Enum("SearchEmphasis", "DEFAULT")
    mocks = {name: MagicMock(Tensor=type("Tensor", (), {})) for name in _UNUSED.split()}
    mocks["mip"] = MagicMock(CBC="CBC", GUROBI="GUROBI", HIGHS="HIGHS", SearchEmphasis=emphasis)
    mocks["finn.builder.passes"].step_passes_frontend.__name__ = "step_passes_frontend"
    # Another test may have imported the real `finn.xsi`, which asks for Vivado when it is used.
    absent = mocks.keys() - (sys.modules.keys() - {"finn.xsi"})
    sys.modules.update({name: mocks[name] for name in absent})
    try:
        import_module("finn.custom_op.fpgadataflow")  # qonnx would import it later, on demand
        return import_module(f"finn.{module}")
    finally:
        for name in absent:  # other libraries take their presence to mean that they work
            del sys.modules[name]
