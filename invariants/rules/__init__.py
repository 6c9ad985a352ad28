"""One file for each rule: its code, its reason, and a bad and a good example."""
