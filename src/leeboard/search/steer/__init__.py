"""Choosing the graphs that a pass is likely to react to."""
