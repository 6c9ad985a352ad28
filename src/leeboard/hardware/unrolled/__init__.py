"""Layers that do all their work on a beat at once, with their constants built into the logic."""
