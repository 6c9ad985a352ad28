"""Running graphs, and telling a rounding tie from a fault."""
