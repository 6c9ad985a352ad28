"""Checking other people's flows while they run: FINN's steps, qonnx and GraphSurgeon."""

from leeboard.hooks.guarding import guard
from leeboard.hooks.steps import checked_steps

__all__ = ["checked_steps", "guard"]
