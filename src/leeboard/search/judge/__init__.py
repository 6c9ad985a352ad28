"""Judging what one pass does to one graph."""
