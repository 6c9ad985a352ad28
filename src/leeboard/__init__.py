"""Leeboard: quantised ONNX to streaming accelerators, with the graph checked after every pass."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leeboard.api.building import build
    from leeboard.api.built import BuiltNetwork, open_build
    from leeboard.hooks import checked_steps, guard
    from leeboard.invariants import DriftError, Finding, Proof, check, prove
    from leeboard.support.errors import LeeboardError

__version__ = "0.1.0"
__all__ = [
    "BuiltNetwork",
    "DriftError",
    "Finding",
    "LeeboardError",
    "Proof",
    "build",
    "check",
    "checked_steps",
    "guard",
    "open_build",
    "prove",
]

# Importing onnx takes a second, so the names load on first use and `--help` stays quick.
_HOMES = {
    "BuiltNetwork": "leeboard.api.built",
    "build": "leeboard.api.building",
    "open_build": "leeboard.api.built",
    "DriftError": "leeboard.invariants",
    "Finding": "leeboard.invariants",
    "LeeboardError": "leeboard.support.errors",
    "Proof": "leeboard.invariants",
    "prove": "leeboard.invariants",
    "check": "leeboard.invariants",
    "checked_steps": "leeboard.hooks",
    "guard": "leeboard.hooks",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'leeboard' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
