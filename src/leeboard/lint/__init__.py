"""Property-testing passes in worker processes, and comparing them across commits."""
