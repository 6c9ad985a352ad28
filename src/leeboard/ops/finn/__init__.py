"""FINN's hardware ops, under their present and their retired names."""
