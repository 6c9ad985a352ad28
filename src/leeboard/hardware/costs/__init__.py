"""What the shared Verilog modules cost: one function for each, following its structure."""
