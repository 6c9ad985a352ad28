"""One function for each family of ops, which adds a valid node to a `Builder`."""
