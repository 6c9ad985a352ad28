"""The build flow: its config, its output folder, the step runner, and FINN's steps by name."""
