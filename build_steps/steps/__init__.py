"""One file for each step, which defines `step_<its name>(build)`."""
