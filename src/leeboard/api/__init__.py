"""Building and running from Python. The commands `build` and `run` call this."""
