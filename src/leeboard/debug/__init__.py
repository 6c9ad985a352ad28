"""Finding out why an output is wrong, or why a machine cannot build."""
