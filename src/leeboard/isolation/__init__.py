"""Running a pass safely: time limits, worker processes, replay, and blame by line."""
