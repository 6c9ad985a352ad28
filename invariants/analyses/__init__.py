"""What several rules need to know of a graph, worked out once."""
