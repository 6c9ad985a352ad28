"""Passes that put width converters and FIFOs between layers."""
