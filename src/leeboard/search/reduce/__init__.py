"""Making a failing graph as small as it can be."""
