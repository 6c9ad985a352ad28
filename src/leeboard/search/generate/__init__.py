"""Making graphs: a recipe of plain data goes in, and a valid, runnable model comes out."""
