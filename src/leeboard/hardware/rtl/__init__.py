"""Our Verilog: writing it, stitching it into one module, and simulating it."""
