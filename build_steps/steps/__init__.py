"""FINN's steps, each a function `step_<name>(build)`, in one module for each phase."""
