"""One file for each command, which it defines as `command`.

`--help` imports all of them, so each imports anything heavy inside its function.
"""
