"""Recording the graphs that a project's tests and builds feed its transformations, for the lint."""
