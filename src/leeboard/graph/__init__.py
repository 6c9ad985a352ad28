"""Models as data: loading, saving, datatypes, and the frozen form that everything reads."""
