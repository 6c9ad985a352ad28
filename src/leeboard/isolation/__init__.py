"""Running code that may hang or crash: limits, workers, replay, and the line to blame."""
