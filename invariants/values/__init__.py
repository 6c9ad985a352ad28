"""Running graphs, and comparing what they compute."""
