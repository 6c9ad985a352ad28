"""Comparing two networks tensor by tensor, to find the layer in which they part."""
