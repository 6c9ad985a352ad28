"""Ways in which real networks differ from one another, each as an edit at one node."""
