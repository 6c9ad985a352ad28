"""Findings, the codes that they are raised through, suppressions and baselines."""
