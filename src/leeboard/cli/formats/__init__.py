"""One module for each way of writing findings."""
