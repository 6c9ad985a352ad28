"""Shrinking a model, by nodes, dims and constants, while it fails in the same way."""
